//! The packed file of qmote: its [container](Header), and one definition of each instruction.
//!
//! The compiler's writer, the runtime's reader, `qmote inspect` and the tables of the manual all
//! come from those definitions. Everything in a file is little-endian and 4-aligned, so that it is
//! read in place.
//!
//! This crate serves qmote's own crates and has no stable API. Applications use `qmote`.

#![no_std]
#![forbid(unsafe_code)]

#[macro_use]
mod macros;

mod bands;
mod container;
mod definition;
mod description;
mod element;
mod file;
pub mod instructions;
mod operands;

pub use bands::{Access, Cut};
pub use container::*;
pub use definition::{Definition, Op, Writer};
pub use description::{Bands, Blocking, Bounds, Cost, Description, Epilogue, Field, Record, Unit};
pub use element::DType;
pub use file::{Damaged, File};
pub use instructions::Opcode;
pub use operands::{Long, Operands, Slot};
