//! Turns a model into a packed file for the [`qmote`] runtime.
//!
//! ```
//! use qmote_compiler::Options;
//!
//! let packed = qmote_compiler::compile("models/digits.onnx", &Options::default())?;
//!
//! let model = qmote::Model::new(&packed)?;
//! let mut arena = qmote_compiler::AlignedBytes::zeroed(model.arena_bytes());
//! let mut instance = model.instance(&mut arena)?;
//! instance.input::<f32>("pixels")?.fill(0.0);
//! instance.run()?;
//! assert_eq!(instance.output::<f32>("scores")?.len(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`compile`] packs a file, [`compile_bytes`] a model in memory, and [`embed()`] one for firmware,
//! from a build script. [`Options`] says how.
//!
//! On a host, a `Session` packs a model, owns it and its arena, and runs it. It comes with the
//! default feature `session`, which also turns on the runtime's fast kernels and threads. A build
//! script builds sooner without that feature. The default feature `calibrate` brings
//! [`Quantize::Static`].

// Data flows one way: `import` builds a `graph`, `passes` rewrite it, `lower` turns it into
// instructions, `schedule` orders those and cuts them into bands, `plan` places their tensors in one
// arena, and `pack` writes the file. To compute a constant, `fold` sends a part of the graph down
// the last four and runs the result. `audio` sends a front end down the same way, and joins the two.
// `calibrate` runs a float graph in that way on `samples`, and hands the passes a quantized one.

#![forbid(unsafe_code)]

mod aligned;
mod audio;
#[cfg(feature = "calibrate")]
mod calibrate;
mod embed;
mod error;
mod fold;
mod graph;
mod import;
mod limits;
mod lower;
mod options;
mod pack;
mod passes;
mod plan;
#[cfg(feature = "calibrate")]
#[doc(hidden)]
pub mod samples;
mod schedule;
#[cfg(feature = "session")]
mod session;
mod source;
#[doc(hidden)]
pub mod summary;
mod target;

use std::path::Path;

pub use aligned::AlignedBytes;
pub use audio::{AudioPreset, FrontEnd, LogScale, MelScale};
pub use embed::{Embedded, embed, embed_with};
pub use error::{Error, ErrorKind};
pub use options::{Activations, Extent, Io, Options, Quantize, Target};
#[cfg(feature = "session")]
pub use session::Session;
// These serve the `qmote` command and the project's tests, and may change in any release.
#[doc(hidden)]
pub use {
    error::printable,
    import::{
        InputInfo, onnx::operator_table as onnx_operator_table,
        tflite::operator_table as tflite_operator_table,
    },
    limits::{copied, reserved},
    source::{Compiled, ModelFile, Source},
};

/// Reads an ONNX or TFLite file and packs it. The same model and options give the same bytes.
///
/// ```
/// use qmote_compiler::{Options, Quantize};
///
/// let model = "models/digits_float.onnx";
/// let float = qmote_compiler::compile(model, &Options::default())?;
/// let int8 = qmote_compiler::compile(model, &Options::default().quantize(Quantize::Int8))?;
/// assert!(int8.len() < float.len() / 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the file cannot be read or is not a model, if it needs something that qmote does not have,
/// or if the options do not fit it. The message names the cause and the remedy.
pub fn compile(path: impl AsRef<Path>, options: &Options) -> Result<AlignedBytes, Error> {
    Source::open(path.as_ref())?.compile(options)
}

/// [`compile`] for the contents of an ONNX or TFLite file. It touches no file.
///
/// ```
/// use qmote_compiler::Options;
///
/// let download = std::fs::read("models/digits.tflite")?;
/// let packed = qmote_compiler::compile_bytes(&download, &Options::default())?;
/// assert_eq!(qmote::Model::new(&packed)?.inputs().count(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// As [`compile`], or if the model keeps weights in other files.
pub fn compile_bytes(model: &[u8], options: &Options) -> Result<AlignedBytes, Error> {
    Source::from_bytes(model)?.compile(options)
}

/// The stages that follow the passes.
fn pack_graph(graph: &graph::Graph, options: &Options) -> Result<AlignedBytes, Error> {
    let target = options.target.unwrap_or_default().spec();
    let program = lower::lower(graph, target)?;
    let (program, plan) = match &options.audio {
        Some(front_end) => audio::schedule(front_end, (graph, program), target, options)?,
        None => schedule::schedule(program, target, options)?,
    };
    pack::write(&program, plan, target)
}
