//! Builds a graph from a model file: an importer for each format, and what they share.

mod composite;
mod context;
mod counted;
mod declared;
mod interface;
pub mod onnx;
mod operator;
mod real;
mod symbolic;
pub mod tflite;

use std::path::{Path, PathBuf};

use bytes::Bytes;

use self::declared::Imported;
use crate::Options;
use crate::error::{Error, ErrorKind, Result, bail, error, shortened};
use crate::graph::{DataBounds, Graph};

/// How a file starts that Git LFS has not fetched.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// What it takes to match an input with a user's array.
pub struct InputInfo {
    /// The name of its tensor.
    pub name: String,
    /// Its name in a TFLite signature.
    pub alias: Option<String>,
    /// The number of its dimensions, if the model says.
    pub rank: Option<usize>,
}

impl InputInfo {
    /// That of a packed model's input.
    pub fn of(input: qmote::TensorInfo) -> Self {
        let (alias, rank) = (input.alias().map(String::from), Some(input.dimensions().len()));
        Self { name: input.name().into(), alias, rank }
    }
}

/// A model in the terms of its own format.
pub enum Parsed {
    Onnx(Box<onnx::Model>),
    TfLite(tflite::Model),
}

impl Parsed {
    /// `path` is the file that `bytes` come from, if any.
    pub fn new(bytes: Bytes, path: Option<&Path>) -> Result<Self> {
        refuse_lookalikes(&bytes)?;
        if tflite::is_model(&bytes) {
            tflite::Model::parse(bytes).map(Self::TfLite)
        } else if path.and_then(Path::extension).is_some_and(|extension| extension == "tflite") {
            bail!("this is not a TFLite model; if it was cut short, download it again")
        } else {
            onnx::Model::parse(bytes, path).map(Box::new).map(Self::Onnx)
        }
    }

    pub fn input_infos(&self, options: &Options) -> Result<Vec<InputInfo>> {
        match self {
            Self::Onnx(model) => model.input_infos(options),
            Self::TfLite(model) => model.input_infos(options),
        }
    }

    pub fn data_files(&self) -> Vec<PathBuf> {
        match self {
            Self::Onnx(model) => model.data_files(),
            Self::TfLite(_) => Vec::new(),
        }
    }

    pub fn import(&self, options: &Options) -> Result<Graph> {
        let Imported { graph, disagreement } = self.translate(options)?;
        let Some(disagreement) = disagreement else { return Ok(graph) };
        // A declared size may be that of the exporter's sample, where the user has chosen another.
        // It is wrong only if it stays so with the user's sizes left to vary.
        // A constant of the user's may choose another branch or shape, too.
        let is_real = options.constants.is_empty()
            && options.with_sizes_varying().is_none_or(|varying| {
                self.translate(&varying).is_ok_and(|again| again.disagreement.is_some())
            });
        if is_real { Err(disagreement.or_kind(ErrorKind::InvalidModel)) } else { Ok(graph) }
    }

    /// Imports again for as long as that finds bounds for sizes that depend on data.
    fn translate(&self, options: &Options) -> Result<Imported> {
        let bounds = DataBounds::default();
        let once = || match self {
            Self::Onnx(model) => model.import(options, &bounds),
            Self::TfLite(model) => model.import(options, &bounds),
        };
        let mut imported = once();
        for _ in 0..options.dims.len() {
            if bounds.has_learned() {
                imported = once();
            }
        }
        bounds
            .check_closed()
            .and(imported)
            .and_then(|imported| bounds.check_used().map(|()| imported))
    }
}

/// Names the files that often stand where a model was expected.
fn refuse_lookalikes(bytes: &[u8]) -> Result<()> {
    let starts = |prefix: &[u8]| bytes.trim_ascii_start().starts_with(prefix);
    if bytes.is_empty() {
        bail!("the file is empty; download or export the model again");
    } else if starts(LFS_POINTER) {
        bail!("this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`");
    } else if starts(&qmote_format::MAGIC) {
        bail!("this model is already packed; pack its source model instead");
    } else if starts(b"<") {
        bail!("this is a web page, not the model; download the raw file");
    } else if starts(b"PK\x03\x04") || starts(b"\x1f\x8b") {
        bail!(
            "this is an archive, or a PyTorch or Keras checkpoint; unpack it or export to ONNX or TFLite"
        );
    } else if starts(b"\x89HDF") {
        bail!("this is an HDF5 file, as Keras saves; export the model to ONNX or TFLite");
    } else if starts(b"\x93NUMPY") {
        bail!("this is an array, not a model; name the model first, and then its inputs");
    } else if bytes.get(4..8) == Some(b"ORTM") {
        bail!("this is ONNX Runtime's own format; use the .onnx file that it was made from");
    }
    Ok(())
}

/// The refusal of an operator whose `input` is known only in a run.
fn depends_on_data(input: &str) -> Error {
    error!(
        Unsupported,
        "its input '{input}' must be known at pack time, but depends on the model's inputs; \
         fix those with --const or --shape, or stop before this operator with --output"
    )
}
