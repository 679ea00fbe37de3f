//! The options that several commands take.

use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use qmote::KernelSet;
use qmote_compiler::{Activations, Extent, Io, Options, Quantize, Session, Target};

use crate::audio::AudioOptions;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pack options")]
pub struct PackOptions {
    /// Chooses a signature of a TFLite file; a file with several needs this
    #[arg(long, value_name = "NAME")]
    pub signature: Option<String>,
    /// Fixes a symbolic dimension (batch=1) or bounds it (batch=..8); also bounds a loop, or a size that depends on data
    #[arg(long, value_name = "NAME=SIZE", value_parser = pair::<Extent>)]
    dim: Vec<(String, Extent)>,
    /// Fixes or bounds an input's dimensions by position (x=..8,64)
    #[arg(long, value_name = "INPUT=SIZE,...", value_parser = shape)]
    shape: Vec<(String, Vec<Extent>)>,
    /// Turns a scalar input into a constant
    #[arg(long = "const", value_name = "INPUT=VALUE", value_parser = pair::<String>)]
    constant: Vec<(String, String)>,
    /// Keeps only this output or inner value, and what it needs; may be repeated
    #[arg(long, value_name = "NAME")]
    output: Vec<String>,
    /// Feeds an output back to an input as streaming state, zero at first
    #[arg(long, value_name = "OUT=IN", value_parser = pair::<String>)]
    state: Vec<(String, String)>,
    /// Keeps a decoder's cache inside, for this many tokens; it then takes only token ids
    #[arg(long, value_name = "N")]
    context: Option<usize>,
    /// Quantizes float weights (int8 per channel, int4 per block), or with --samples also the activations, to 8 or 16 bits
    #[arg(long, value_name = "TYPE", value_parser = one_of::<Quantize>(Quantize::NAMES))]
    pub quantize: Option<Quantize>,
    /// Real inputs to calibrate on: a .npy file whose first axis counts them, an .npz file, or a folder; with --audio, also WAV files
    #[arg(long, value_name = "PATH")]
    pub samples: Option<PathBuf>,
    /// The type of a calibrated model's inputs and outputs [default: float]
    #[arg(long, value_name = "TYPE", value_parser = one_of::<Io>(Io::NAMES))]
    io: Option<Io>,
    /// Raises layers to 16 bits or float, until the outputs' relative distance from the float model's is at most this
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    max_error: Option<f32>,
    /// The weights that share a scale with --quantize int4: 16, 32 or 64 [default: 32]
    #[arg(long, value_name = "N")]
    block_size: Option<usize>,
    /// Leaves this layer out of --quantize; may be repeated
    #[arg(long, value_name = "NODE")]
    keep_float: Vec<String>,
    /// Overrides what the range of a dynamic quantizer covers
    #[arg(long, value_name = "MODE", value_parser = one_of::<Activations>(Activations::NAMES))]
    activations: Option<Activations>,
    /// Lays the weights out for one kind of core; the file still runs everywhere
    #[arg(long, value_parser = one_of::<Target>(Target::NAMES))]
    target: Option<Target>,
    /// Keeps the arena within this size, by running layers in bands of rows; the results are the same
    #[arg(long, value_name = "BYTES")]
    ram: Option<usize>,
    #[command(flatten)]
    pub audio: AudioOptions,
}

fn pair<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.rsplit_once('=').ok_or("there is no '='")?;
    Ok((name.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

fn shape(text: &str) -> Result<(String, Vec<Extent>), String> {
    let (name, sizes) = pair::<String>(text)?;
    let sizes =
        sizes.split_terminator(',').map(str::parse).collect::<Result<_, qmote_compiler::Error>>();
    Ok((name, sizes.map_err(|error| error.to_string())?))
}

pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = qmote_compiler::Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl PackOptions {
    /// Those that say which model is meant, without those that quantize it.
    pub fn unquantized(&self) -> Self {
        Self {
            quantize: None,
            samples: None,
            io: None,
            max_error: None,
            block_size: None,
            keep_float: Vec::new(),
            activations: None,
            ..self.clone()
        }
    }

    /// The same for the compiler. `default_target` counts if these name none.
    pub fn build(&self, default_target: Target) -> Options {
        let mut options = Options::default().target(self.target.unwrap_or(default_target));
        for (name, extent) in &self.dim {
            options = options.dim(name, *extent);
        }
        for (input, shape) in &self.shape {
            options = options.shape(input, shape.as_slice());
        }
        for (input, value) in &self.constant {
            options = options.constant(input, value);
        }
        for (output, input) in &self.state {
            options = options.state(output, input);
        }
        options = self.signature.iter().fold(options, Options::signature);
        options = self.output.iter().fold(options, Options::output);
        options = self.keep_float.iter().fold(options, Options::keep_float);
        options = self.quantize.into_iter().fold(options, Options::quantize);
        options = self.block_size.into_iter().fold(options, Options::block_size);
        options = self.samples.iter().fold(options, Options::samples);
        options = self.io.into_iter().fold(options, Options::io);
        options = self.max_error.into_iter().fold(options, Options::max_error);
        options = self.context.into_iter().fold(options, Options::context);
        options = self.audio.build().into_iter().fold(options, Options::audio);
        options = self.ram.into_iter().fold(options, Options::ram);
        self.activations.into_iter().fold(options, Options::activations)
    }
}

/// How to execute a model.
#[derive(clap::Args)]
pub struct Execution {
    /// Uses this kernel set, not the best one; `qmote kernels` lists them
    #[arg(long, value_name = "NAME")]
    kernels: Option<String>,
    /// Shares large operators among this many threads, up to 255; the results are the same
    #[arg(long, value_name = "N", default_value = "1")]
    threads: NonZero<u8>,
}

impl Execution {
    /// `session` with the chosen kernels and threads.
    pub fn apply(&self, session: Session) -> Result<Session> {
        let kernels = self.kernels.as_deref().map(str::parse::<KernelSet>).transpose()?;
        Ok(session.with_kernels(kernels.unwrap_or_default()).with_threads(self.threads.into())?)
    }
}
