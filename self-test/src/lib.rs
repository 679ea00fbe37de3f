//! Checks every kernel set of a CPU against recorded bits, times it, and writes a report. It needs
//! no heap, so the same code runs in the `qmote` command, on a phone and on a board.
//!
//! This crate serves qmote's own crates and has no stable API.

#![no_std]
#![forbid(unsafe_code)]

mod cases;
mod report;
mod stimulus;

pub use cases::{Case, Cases, INCLUDED, INCLUDED_ARENA_BYTES};
pub use report::{Clock, SelfTest};
pub use stimulus::{CRC, bits, checksum, fill_input, sample};
