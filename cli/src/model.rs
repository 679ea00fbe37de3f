//! The MODEL argument.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use qmote::Model;
use qmote_compiler::samples::Samples;
use qmote_compiler::summary::FloatReasons;
use qmote_compiler::summary::calibration::Calibration;
use qmote_compiler::{AlignedBytes, Compiled, InputInfo, ModelFile, Session, Target};

use crate::audio::sound;
use crate::inputs::{self, Input};
use crate::options::PackOptions;
use crate::terminal;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// An .onnx, .tflite or .qmote file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    #[command(flatten)]
    options: PackOptions,
    /// The target of a source model when the options name none.
    #[arg(skip)]
    pub default_target: Target,
    /// Takes the place of the usual limit on the work of a run, for tests that must end soon.
    #[arg(long, hide = true, value_name = "MACS")]
    work_limit: Option<u64>,
    /// Options that are meant for another model too, and so are no error for a packed one.
    #[arg(skip)]
    shared: PackOptions,
    /// Whether every layer of a source model must run whole, whatever the target.
    #[arg(skip)]
    runs_whole: bool,
    /// Samples that it will be run on, which settle its open dimensions.
    #[arg(skip)]
    pub run_on: Option<PathBuf>,
}

/// A packed model whose checksum is right.
pub struct Packed {
    bytes: AlignedBytes,
    /// The files of external data and of samples that it was made from.
    pub data_files: Vec<PathBuf>,
    /// Empty unless it comes from a source model.
    pub float_reasons: FloatReasons,
    /// If it was calibrated just now.
    pub calibration: Option<Calibration>,
    /// Whether it was made from a source model just now.
    pub is_from_source: bool,
}

impl Packed {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn model(&self) -> Model<'_> {
        Model::new_without_checksum(&self.bytes).expect("it was loaded before")
    }

    pub fn into_session(self) -> Result<Session> {
        Ok(Session::from_checked(self.bytes)?)
    }
}

/// What a model is opened for.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    Read,
    RunAtBounds,
    RunOn { arguments: &'a [OsString], has_steps: bool, takes_sound: bool },
}

impl ModelArgs {
    /// One of several models that share `options`, which are no error for a packed one.
    pub fn one_of(path: &Path, options: &PackOptions, default_target: Target) -> Self {
        Self {
            path: path.into(),
            options: options.clone(),
            default_target,
            work_limit: None,
            shared: options.clone(),
            runs_whole: false,
            run_on: None,
        }
    }

    /// A reference and another form of it. Only the second gets the options that quantize.
    pub fn pair([a, b]: [&PathBuf; 2], options: &PackOptions) -> [Self; 2] {
        let shared = options.unquantized();
        [(a, &shared), (b, options)].map(|(path, options)| Self {
            shared: shared.clone(),
            runs_whole: true,
            ..Self::one_of(path, options, Target::default())
        })
    }

    /// The packed model. The options must leave no dimension open.
    pub fn load(&self) -> Result<Packed> {
        Ok(self.open(Purpose::Read)?.0)
    }

    /// The graph of a source model after each pass, as text.
    pub fn passes(&self) -> Result<String> {
        match ModelFile::open(&self.path)? {
            ModelFile::Source(source) => {
                Ok(source.passes(&self.options.build(self.default_target))?)
            }
            ModelFile::Packed(_) => {
                anyhow::bail!(
                    "{}: it is already packed; --passes needs its source model",
                    self.path.display()
                )
            }
        }
    }

    /// The packed model, to be run on inputs of the largest size.
    pub fn load_to_run(&self) -> Result<Packed> {
        Ok(self.open(Purpose::RunAtBounds)?.0)
    }

    /// The packed model and its inputs. A source model takes its open dimensions from those, but
    /// for their time axis if they have steps.
    pub fn load_with(
        &self,
        arguments: &[OsString],
        has_steps: bool,
    ) -> Result<(Packed, Vec<Input>)> {
        self.open(Purpose::RunOn { arguments, has_steps, takes_sound: false })
    }

    /// [`load_with`](Self::load_with), but the input of a model with a front end is a sound.
    pub fn load_with_any(
        &self,
        arguments: &[OsString],
        has_steps: bool,
    ) -> Result<(Packed, Vec<Input>)> {
        let (packed, inputs) =
            self.open(Purpose::RunOn { arguments, has_steps, takes_sound: true })?;
        let Some(audio) = packed.model().audio() else { return Ok((packed, inputs)) };
        ensure!(
            !has_steps,
            "a model with a front end cuts a sound into steps itself; leave out --steps"
        );
        Ok((packed, vec![sound::read(arguments, audio)?]))
    }

    fn open(&self, purpose: Purpose) -> Result<(Packed, Vec<Input>)> {
        let read_inputs = |infos: &[InputInfo], has_front_end: bool| match purpose {
            Purpose::RunOn { takes_sound: true, .. } if has_front_end => Ok(Vec::new()),
            Purpose::RunOn { arguments, has_steps, .. } => {
                inputs::read(arguments, infos, has_steps)
            }
            Purpose::Read | Purpose::RunAtBounds => Ok(Vec::new()),
        };
        let time_axes = usize::from(matches!(purpose, Purpose::RunOn { has_steps: true, .. }));
        let path = self.path.display();
        let spinner = terminal::spinner(format!("Loading {path}"));
        match ModelFile::open(&self.path)? {
            ModelFile::Packed(bytes) => {
                ensure!(
                    self.options == self.shared,
                    "{path}: it is already packed; pack options need its source model"
                );
                let packed = Packed {
                    bytes,
                    data_files: Vec::new(),
                    float_reasons: FloatReasons::new(),
                    calibration: None,
                    is_from_source: false,
                };
                let infos: Vec<_> = packed.model().inputs().map(InputInfo::of).collect();
                let inputs = read_inputs(&infos, packed.model().audio().is_some())?;
                Ok((packed, inputs))
            }
            ModelFile::Source(source) => {
                let mut options = self.options.build(self.default_target);
                if self.runs_whole {
                    options = options.whole_layers();
                }
                let infos = source.input_infos(&options)?;
                let inputs = read_inputs(&infos, self.options.audio.build().is_some())?;
                for (InputInfo { name, .. }, input) in infos.iter().zip(&inputs) {
                    let shape = input.array.shape.get(time_axes..).unwrap_or_default();
                    options = options.sample(name, shape);
                }
                if let Some(samples) = &self.run_on {
                    options = Samples::settle(samples, &infos, &options)?;
                }
                let Compiled { bytes, float_reasons, calibration } = source
                    .compile_with_report(&options, &|stage, done, all| {
                        terminal::advance(&spinner, stage, done, all)
                    })?;
                let mut data_files = source.data_files();
                if let Some(samples) = &self.options.samples {
                    data_files.extend(Samples::files(samples)?);
                }
                let model =
                    Model::new_without_checksum(&bytes).with_context(|| path.to_string())?;
                if !matches!(purpose, Purpose::Read) {
                    source.check_work(&model, self.work_limit)?;
                }
                Ok((
                    Packed { bytes, data_files, float_reasons, calibration, is_from_source: true },
                    inputs,
                ))
            }
        }
    }
}
