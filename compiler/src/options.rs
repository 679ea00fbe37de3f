//! How to pack a model.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::FrontEnd;
use crate::error::{Error, bail, ensure, error};

/// How to pack a model. Each method is one option of `qmote pack`, and errors suggest it by its
/// flag. Where a setting is made twice, the later one counts.
///
/// ```
/// use qmote_compiler::{Options, Quantize, Target};
///
/// let options =
///     Options::default().quantize(Quantize::Int8).keep_float("output").target(Target::CortexM4);
/// let packed = qmote_compiler::compile("models/digits_float.onnx", &options)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Options {
    pub(crate) signature: Option<String>,
    pub(crate) dims: Vec<(String, Extent)>,
    pub(crate) shapes: Vec<(String, Vec<Extent>)>,
    pub(crate) sample_shapes: Vec<(String, Vec<usize>)>,
    /// Whether the fixed sizes among those three count as bounds.
    pub(crate) sizes_vary: bool,
    pub(crate) constants: Vec<(String, String)>,
    pub(crate) outputs: Vec<String>,
    pub(crate) states: Vec<(String, String)>,
    pub(crate) context: Option<usize>,
    pub(crate) quantize: Option<Quantize>,
    pub(crate) block_size: Option<usize>,
    pub(crate) samples: Option<PathBuf>,
    pub(crate) io: Option<Io>,
    pub(crate) max_error: Option<f32>,
    pub(crate) float_layers: Vec<String>,
    pub(crate) activations: Option<Activations>,
    pub(crate) target: Option<Target>,
    pub(crate) ram: Option<usize>,
    pub(crate) audio: Option<FrontEnd>,
    pub(crate) runs_whole: bool,
}

impl Options {
    /// Chooses the signature of a TFLite file that is the model. A file with several needs this.
    pub fn signature(self, name: impl Into<String>) -> Self {
        Self { signature: Some(name.into()), ..self }
    }

    /// Fixes or bounds a symbolic dimension, in every input that has it. It also bounds a size that
    /// depends on data, or the iterations of a loop, by the name that the error gives. The flag is `--dim`.
    pub fn dim(mut self, name: impl Into<String>, extent: Extent) -> Self {
        self.dims.push((name.into(), extent));
        self
    }

    /// Fixes or bounds the dimensions of one input, by position. The flag is `--shape`.
    pub fn shape(mut self, input: impl Into<String>, shape: impl Into<Vec<Extent>>) -> Self {
        self.shapes.push((input.into(), shape.into()));
        self
    }

    /// Fixes the dimensions of an input that other options leave open, to those of a sample.
    #[doc(hidden)]
    pub fn sample(mut self, input: impl Into<String>, shape: impl Into<Vec<usize>>) -> Self {
        self.sample_shapes.push((input.into(), shape.into()));
        self
    }

    /// Turns an input of one element into a constant: a number, `true` or `false`. The flag is
    /// `--const`.
    pub fn constant(mut self, input: impl Into<String>, value: impl fmt::Display) -> Self {
        self.constants.push((input.into(), value.to_string()));
        self
    }

    /// Keeps this output or inner value. Once any is named, only those are kept, in the order
    /// given, with the inputs that they need.
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.push(name.into());
        self
    }

    /// Feeds an output back to an input as streaming state, zero at first. Both leave the
    /// model's interface.
    pub fn state(mut self, output: impl Into<String>, input: impl Into<String>) -> Self {
        self.states.push((output.into(), input.into()));
        self
    }

    /// Keeps a decoder's keys and values inside, as state, for up to this many tokens. The model then
    /// takes only the ids of new tokens, and gives the logits of the last one.
    pub fn context(self, tokens: usize) -> Self {
        Self { context: Some(tokens), ..self }
    }

    /// Quantizes float weights.
    pub fn quantize(self, quantize: Quantize) -> Self {
        Self { quantize: Some(quantize), ..self }
    }

    /// The weights that share a scale with [`Quantize::Int4`]: 16, 32 or 64. The default is 32.
    pub fn block_size(self, weights: usize) -> Self {
        Self { block_size: Some(weights), ..self }
    }

    /// Real inputs for [`Quantize::Static`]: a `.npy` file whose first axis counts them, an `.npz`
    /// file for several inputs, or a folder of such files. With [`audio`](Self::audio), also WAV files.
    ///
    /// ```
    /// use qmote_compiler::{Options, Quantize};
    ///
    /// let options = Options::default().quantize(Quantize::Static).samples("models/digits_samples.npy");
    /// let packed = qmote_compiler::compile("models/digits_float.onnx", &options)?;
    /// # Ok::<(), qmote_compiler::Error>(())
    /// ```
    pub fn samples(self, path: impl Into<PathBuf>) -> Self {
        Self { samples: Some(path.into()), ..self }
    }

    /// The type of the float inputs and outputs after [`Quantize::Static`]. By default they stay floats.
    pub fn io(self, io: Io) -> Self {
        Self { io: Some(io), ..self }
    }

    /// With [`Quantize::Static`], raises layers to 16 bits or leaves them in float, until the outputs'
    /// relative distance from the float model's is at most this, on samples that are set aside. If
    /// that cannot be done, the error gives the best that can.
    pub fn max_error(self, distance: f32) -> Self {
        Self { max_error: Some(distance), ..self }
    }

    /// Leaves this layer out of [`quantize`](Self::quantize). `qmote inspect` and `qmote compare`
    /// show the names of layers.
    pub fn keep_float(mut self, node: impl Into<String>) -> Self {
        self.float_layers.push(node.into());
        self
    }

    /// Overrides how dynamically quantized layers choose their range.
    pub fn activations(self, activations: Activations) -> Self {
        Self { activations: Some(activations), ..self }
    }

    /// Lays the weights out for one kind of core. The file still runs everywhere.
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Keeps the arena within this many bytes, inputs, outputs and state included. Layers then run
    /// in bands of rows, as few as fit, with the same results. If nothing fits, the error is of the
    /// kind [`TooLarge`](crate::ErrorKind::TooLarge) and gives the least that does.
    pub fn ram(self, bytes: usize) -> Self {
        Self { ram: Some(bytes), ..self }
    }

    /// Puts a front end before a model that takes audio features: an [`AudioPreset`](crate::AudioPreset),
    /// or a [`FrontEnd`] with other settings. [`listen`](qmote::Instance::listen) then takes samples.
    pub fn audio(self, front_end: impl Into<FrontEnd>) -> Self {
        Self { audio: Some(front_end.into()), ..self }
    }

    /// Runs no layer in bands, whatever the target and the budget.
    #[doc(hidden)]
    pub fn whole_layers(self) -> Self {
        Self { runs_whole: true, ..self }
    }

    /// The samples to calibrate on, if that is asked for.
    pub(crate) fn calibration(&self) -> Result<Option<&Path>, Error> {
        if !self.quantize.is_some_and(Quantize::is_static) {
            let given = [
                ("samples", self.samples.is_some()),
                ("io", self.io.is_some()),
                ("max-error", self.max_error.is_some()),
            ];
            let Some((flag, _)) = given.into_iter().find(|it| it.1) else { return Ok(None) };
            bail!(
                InvalidOptions,
                "--{flag} is for --quantize static or static16, which is not given"
            );
        }
        ensure!(
            cfg!(feature = "calibrate"),
            InvalidOptions,
            "static quantization needs the feature `calibrate` of qmote-compiler"
        );
        ensure!(
            self.samples.is_some(),
            InvalidOptions,
            "static quantization needs real inputs; add --samples PATH"
        );
        ensure!(
            self.context.is_none(),
            InvalidOptions,
            "a decoder cannot be calibrated; use --quantize int4 or int8"
        );
        if let Some(wrong) = self.max_error.filter(|it| !(0.0..f32::INFINITY).contains(it)) {
            bail!(InvalidOptions, "--max-error is a relative distance such as 0.01, not {wrong}");
        }
        Ok(self.samples.as_deref())
    }

    /// Refuses any setting, for a model that is already packed.
    pub(crate) fn check_unused(&self) -> Result<(), Error> {
        ensure!(
            *self == Self::default(),
            InvalidOptions,
            "it is already packed; pack options need its source model"
        );
        Ok(())
    }
}

/// The size of a dimension. As text, `8` or `..8`.
///
/// ```
/// use qmote_compiler::{Extent, Options};
///
/// let options = Options::default().dim("batch", Extent::Fixed(1)).dim("tokens", "..128".parse()?);
/// assert_eq!("..128".parse::<Extent>()?, Extent::UpTo(128));
/// # Ok::<(), qmote_compiler::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extent {
    /// Always this size.
    Fixed(usize),
    /// Any size from 0 to this one. The arena is sized for it; the work follows the actual size.
    UpTo(usize),
}

impl FromStr for Extent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let extent = match text.trim().strip_prefix("..") {
            Some(bound) => bound.parse().map(Self::UpTo),
            None => text.trim().parse().map(Self::Fixed),
        };
        extent.map_err(|_| {
            error!(InvalidOptions, "'{text}' is neither a size such as 8 nor a bound such as ..8")
        })
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(formatter, "{size}"),
            Self::UpTo(bound) => write!(formatter, "..{bound}"),
        }
    }
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $(#[$doc])*
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[doc = concat!("As text, `", $text, "`.")] $variant,)*
        }

        impl $name {
            /// The text of every choice.
            #[doc(hidden)]
            pub const NAMES: &[&str] = &[$($text),*];
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => Err($crate::error::error!(
                        InvalidOptions,
                        "'{text}' is not one of {}",
                        $crate::error::list(Self::NAMES)
                    )),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(match self {
                    $(Self::$variant => $text,)*
                })
            }
        }
    )*};
}
pub(crate) use choices;

choices! {
    /// What float weights become.
    Quantize {
        /// Symmetric 8-bit weights with a scale for each output channel. Activations are
        /// quantized as the model runs.
        Int8 = "int8",
        /// 4-bit weights with a scale for each [block](Options::block_size), in matrix products and
        /// tables. Layers that need it, convolutions and recurrent layers get 8 bits.
        Int4 = "int4",
        /// 8-bit weights and activations, with ranges that are measured on [samples](Options::samples).
        Static = "static",
        /// The same with 16-bit activations.
        Static16 = "static16",
    }

    /// What the float inputs and outputs of a calibrated model become.
    Io {
        /// They stay; the default.
        Float = "float",
        /// Quantized to 8 bits.
        Int8 = "int8",
        /// Quantized to 16 bits.
        Int16 = "int16",
    }

    /// What the range of a dynamic quantizer covers.
    Activations {
        /// The whole tensor, as ONNX defines it.
        PerTensor = "per-tensor",
        /// Each row by itself: more exact, and independent of the rest of the batch.
        PerRow = "per-row",
    }

    /// The kind of core to lay the weights out for.
    #[derive(Default)]
    Target {
        /// Every phone and host; the default.
        #[default]
        Any = "any",
        /// x86 and x86-64.
        X86 = "x86",
        /// 32-bit Arm with NEON.
        Armv7 = "armv7",
        /// 64-bit Arm.
        Aarch64 = "aarch64",
        /// Cortex-M0, M0+ and M3.
        CortexM0 = "cortex-m0",
        /// Cortex-M4, M7 and M33.
        CortexM4 = "cortex-m4",
        /// Cortex-M55 and M85.
        CortexM55 = "cortex-m55",
        /// 32-bit RISC-V with a multiplier, such as the ESP32-C3 and C6.
        Rv32imc = "rv32imc",
    }
}

impl Quantize {
    /// Whether it needs samples.
    #[doc(hidden)]
    pub fn is_static(self) -> bool {
        matches!(self, Self::Static | Self::Static16)
    }
}
