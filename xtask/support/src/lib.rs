//! What `xtask` and the tool behind `cargo xtask board` share.

#![forbid(unsafe_code)]

pub mod count;
pub mod workspace;
