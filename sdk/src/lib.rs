//! Builds qmote's libraries and firmware for other targets, with no platform's SDK, and runs the
//! firmware on emulated boards.
//!
//! The `qmote` command and the project's own tasks share this crate. It has no stable API.

#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod android;
mod audit;
pub mod board;
pub mod count;
pub mod java;
pub mod library;
pub mod package;
pub mod platform;
pub mod sources;
pub mod targets;
pub mod tools;

use std::collections::BTreeSet;

pub use sources::Sources;

/// What `@VERSION@` stands for in the files of a package.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Files by their relative paths.
pub type Files = Vec<(String, Vec<u8>)>;

/// What a build holds.
#[derive(Clone, Default, Hash)]
pub struct Contents {
    /// The feature codes of its operators. With `None`, it has them all.
    pub operators: Option<BTreeSet<u32>>,
    /// The cases of a self-test, if it has one.
    pub self_test: Option<Vec<u8>>,
}

/// An error whose message has several lines. None of them is text from a model.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lines(pub String);
