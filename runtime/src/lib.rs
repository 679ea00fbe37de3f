//! Runs quantized neural networks with no heap and no operating system, and gives the same bits
//! on every CPU.
//!
//! `qmote pack`, or the `qmote-compiler` crate, turns a model into a packed file. A [`Model`]
//! borrows that file, and an [`Instance`] runs it in an arena that the caller owns.
//!
//! ```
//! // From `qmote pack digits.onnx -o digits.qmote`.
//! let packed = std::fs::read("models/digits.qmote")?;
//! let model = qmote::Model::new(&packed)?;
//! let mut arena = vec![0; model.arena_bytes() + qmote::ARENA_ALIGNMENT];
//! let mut instance = model.instance(qmote::align_arena(&mut arena))?;
//!
//! // A stroke down the middle of 8 by 8 pixels.
//! let image = [[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0]; 8];
//! instance.input::<f32>("pixels")?.copy_from_slice(image.as_flattened());
//! instance.run()?;
//! let scores: &[f32] = instance.output("scores")?;
//! assert!(scores[1] > 0.5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Firmware packs its model in `build.rs` instead, and [`include_model!`] gives it an arena of the
//! exact size and only the operators that it uses.
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `x86`, `neon`, `cortex-m`, `riscv` | on | That architecture's kernels; nothing on other architectures |
//! | `std` | off | `Threads`, to share a run among cores; nothing without an operating system |
//! | `defmt` | off | `defmt::Format` for every error and description |
//!
//! Two other crates show in this API: `half` 2, whose `f16` this is, and `defmt` 1.

#![no_std]
#![forbid(unsafe_code)]

mod arena;
mod audio;
mod context;
mod element;
mod error;
mod execute;
mod header;
#[doc(hidden)]
pub mod include;
mod instance;
mod kernel_set;
mod key;
mod model;
mod name;
#[doc(hidden)]
pub mod ops;
mod quantization;
mod shape;
mod sizes;
mod state;
mod tensor;
#[doc(hidden)]
pub mod thread_pool;

pub use arena::{ARENA_ALIGNMENT, Arena, align_arena};
pub use audio::AudioInfo;
pub use element::{Element, ElementType};
pub use error::Error;
pub use half::f16;
pub use instance::{Instance, Progress};
pub use kernel_set::KernelSet;
pub use key::Key;
pub use model::{MODEL_ALIGNMENT, Model};
pub use name::Name;
#[doc(hidden)]
pub use qmote_format as format;
pub use quantization::Quantization;
pub use shape::{MAX_RANK, Shape};
pub use state::State;
pub use tensor::{Dimension, TensorInfo};
#[cfg(all(feature = "std", not(target_os = "none")))]
pub use thread_pool::Threads;
