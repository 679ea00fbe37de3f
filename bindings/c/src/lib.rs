//! The C API. `include/qmote.h` is made from this source, and `qmote sdk` links the libraries.
//!
//! # Safety
//!
//! Every function has the contract of C: a pointer is null or points to as much memory as its type
//! or its size argument says, and memory that a model or an instance was given outlives it. One
//! thread at a time uses an instance, or changes a model.

#![no_std]
#![expect(non_camel_case_types, reason = "the types have their C names")]
#![expect(clippy::missing_safety_doc, reason = "the section above serves every function")]

// The header follows this order, which is that of use.
mod status;

mod error;

mod model;

mod instance;

mod audio;

mod tensor;

mod kernels;

#[cfg(any(unix, windows))]
mod threads;

mod operators;

mod memory;

/// cbindgen:ignore
#[cfg(any(unix, windows))]
mod pool;

/// cbindgen:ignore
#[cfg(feature = "self-test")]
mod self_test;

use core::ffi::c_char;

#[cfg(standalone)]
use qmote_standalone as _;

#[cfg(any(unix, windows))]
pub use threads::*;
pub use {
    audio::*, error::*, instance::*, kernels::*, model::*, operators::*, status::*, tensor::*,
};

/// The version of this header.
pub const QMOTE_VERSION_MAJOR: u32 = 0;
/// Its second number.
pub const QMOTE_VERSION_MINOR: u32 = 1;
/// Its third number.
pub const QMOTE_VERSION_PATCH: u32 = 0;

/// The version of the library, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn qmote_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
