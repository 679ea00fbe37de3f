//! How the `qmote` command reads models and tensors, shared with the project's own tools.
//! It has no stable API.

#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod array;
pub mod audio;
pub mod files;
pub mod inputs;
pub mod model;
pub mod options;
pub mod outputs;
pub mod run;
pub mod terminal;
