//! A model file, read but not yet compiled.

use std::path::{Path, PathBuf};

use qmote::Model;

use crate::error::{ErrorKind, Result, Within, ensure};
use crate::graph::Graph;
use crate::import::{InputInfo, Parsed};
use crate::passes::Observer;
use crate::summary::FloatReasons;
use crate::summary::calibration::{Calibration, Progress};
use crate::{AlignedBytes, Options, limits, pack_graph, passes, summary};

/// What a file holds where a model of either kind will do.
pub enum ModelFile {
    /// It loads, and its checksum is right.
    Packed(AlignedBytes),
    /// It is yet to be packed.
    Source(Box<Source>),
}

impl ModelFile {
    /// Reads the file.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = read(path)?;
        if is_packed(&bytes) {
            Self::packed(&bytes).within(path.display())
        } else {
            Ok(Self::Source(Source::new(Some(path), bytes)?.into()))
        }
    }

    /// Copies the contents of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if is_packed(bytes) {
            Self::packed(bytes)
        } else {
            Ok(Self::Source(Source::from_bytes(bytes)?.into()))
        }
    }

    fn packed(bytes: &[u8]) -> Result<Self> {
        let mut aligned = AlignedBytes::try_zeroed(bytes.len())?;
        aligned.copy_from_slice(bytes);
        Model::new(&aligned)?;
        Ok(Self::Packed(aligned))
    }
}

/// A packed model, with what the file does not say.
pub struct Compiled {
    /// The file.
    pub bytes: AlignedBytes,
    /// Why layers are not in integers.
    pub float_reasons: FloatReasons,
    /// If it was calibrated.
    pub calibration: Option<Calibration>,
}

/// An ONNX or TFLite model. Reading it first lets a caller see its inputs before choosing options.
pub struct Source {
    path: Option<PathBuf>,
    file_bytes: u64,
    model: Parsed,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::new(Some(path), read(path)?)
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        limits::check_length(bytes.len() as u64, limits::MODEL_BYTES)?;
        Self::new(None, limits::copied(bytes)?)
    }

    /// Parses `bytes`. If they were read from a file, errors name it, and external data lies
    /// beside it.
    pub fn new(path: Option<&Path>, bytes: Vec<u8>) -> Result<Self> {
        let file_bytes = bytes.len() as u64;
        let parsed = Parsed::new(bytes.into(), path);
        let model = blame(path, parsed.map_err(|error| error.or_kind(ErrorKind::InvalidModel)))?;
        Ok(Self { path: path.map(Path::to_owned), file_bytes, model })
    }

    /// The inputs that the packed model will have.
    pub fn input_infos(&self, options: &Options) -> Result<Vec<InputInfo>> {
        let infos = self.check_format(options).and_then(|()| self.model.input_infos(options));
        blame(self.path.as_deref(), infos)
    }

    fn check_format(&self, options: &Options) -> Result<()> {
        ensure!(
            options.signature.is_none() || matches!(self.model, Parsed::TfLite(_)),
            InvalidOptions,
            "only a TFLite file has signatures; leave out --signature"
        );
        ensure!(
            options.context.is_none() || matches!(self.model, Parsed::Onnx(_)),
            InvalidOptions,
            "--context is for ONNX decoders; feed the cache of a TFLite one back with --state"
        );
        Ok(())
    }

    /// The files beside the model that hold its weights.
    pub fn data_files(&self) -> Vec<PathBuf> {
        self.model.data_files()
    }

    /// Packs the model.
    pub fn compile(&self, options: &Options) -> Result<AlignedBytes> {
        Ok(self.compile_with_report(options, &|_, _, _| {})?.bytes)
    }

    /// Packs the model, and tells how that went.
    pub fn compile_with_report(&self, options: &Options, progress: Progress) -> Result<Compiled> {
        let (graph, calibration) = self.optimize(options, &mut |_, _| {}, progress)?;
        let bytes = blame(self.path.as_deref(), pack_graph(&graph, options))?;
        Ok(Compiled { bytes, float_reasons: graph.float_reasons, calibration })
    }

    /// The graph as text: as it is imported, and after each pass that changes it.
    pub fn passes(&self, options: &Options) -> Result<String> {
        let (mut text, mut last) = (String::new(), String::new());
        let observer = &mut |pass: &str, graph: &Graph| {
            let now = graph.to_string();
            if now != last {
                text += &format!("{}== {pass}\n{now}", if text.is_empty() { "" } else { "\n" });
                last = now;
            }
        };
        self.optimize(options, observer, &|_, _, _| {})?;
        Ok(text)
    }

    #[cfg_attr(not(feature = "calibrate"), expect(unused_variables))]
    fn optimize(
        &self,
        options: &Options,
        observer: Observer,
        progress: Progress,
    ) -> Result<(Graph, Option<Calibration>)> {
        let optimized = self.check_format(options).and_then(|()| match options.calibration()? {
            #[cfg(feature = "calibrate")]
            Some(samples) => {
                let inputs = self.model.input_infos(options)?;
                let options = &crate::samples::Samples::settle(samples, &inputs, options)?;
                let float = passes::prepare(self.model.import(options)?, options, observer)?;
                let (graph, report) =
                    crate::calibrate::run(float, (samples, options), observer, progress)?;
                Ok((graph, Some(report)))
            }
            _ => Ok((passes::optimize(self.model.import(options)?, options, observer)?, None)),
        });
        blame(self.path.as_deref(), optimized)
    }

    /// Refuses to start `packed`, which was made from this model, if a run is past the limit of
    /// work, or past a `limit` that takes its place.
    pub fn check_work(&self, packed: &Model, limit: Option<u64>) -> Result<()> {
        let data = self.data_files().into_iter().filter_map(|path| path.metadata().ok());
        let file_bytes = self.file_bytes + data.map(|file| file.len()).sum::<u64>();
        let checked = limits::check_work(summary::work(packed), file_bytes, limit);
        blame(self.path.as_deref(), checked)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    limits::read(path, limits::MODEL_BYTES).within(path.display())
}

fn is_packed(bytes: &[u8]) -> bool {
    bytes.starts_with(&qmote_format::MAGIC)
}

/// Names the file in an error, if there is one.
fn blame<T>(path: Option<&Path>, result: Result<T>) -> Result<T> {
    match path {
        Some(path) => result.within(path.display()),
        None => result,
    }
}
