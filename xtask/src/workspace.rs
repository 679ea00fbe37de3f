//! Where things are.

use std::path::PathBuf;

use qmote_sdk::Sources;
use xshell::Shell;

/// The top of the checkout.
pub fn root() -> PathBuf {
    Sources::checkout().root
}

/// Cargo's build folder.
pub fn target_dir() -> PathBuf {
    Sources::checkout().target_dir
}

/// A shell at the top of the checkout.
pub fn shell() -> anyhow::Result<Shell> {
    Sources::checkout().shell()
}
