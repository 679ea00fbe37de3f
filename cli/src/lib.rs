//! The `qmote` command, shared with the Python package and the project's own tools. It has no
//! stable API.

#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod array;
pub mod audio;
mod bench;
pub mod board;
mod calibration;
pub mod command;
mod compare;
mod emit_c;
pub mod files;
pub mod inputs;
mod inspect;
pub mod model;
pub mod options;
pub mod outputs;
mod pack;
pub mod run;
mod sdk;
mod self_test;
pub mod terminal;
