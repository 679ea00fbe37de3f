//! Keeps two models of one build script from sharing a name.
//!
//! The names live in the process and not in `OUT_DIR`, which still holds the last build's files.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::Options;
use crate::error::{Result, bail};

static TAKEN: Mutex<Vec<Claim>> = Mutex::new(Vec::new());

/// What a name stands for.
#[derive(PartialEq)]
struct Claim {
    folder: PathBuf,
    name: String,
    model: PathBuf,
    options: Options,
    /// That of the packed file, since a script may write the model's file between two calls.
    checksum: u32,
}

/// Takes `name` in `folder` for a model. Only the very same call may be repeated.
pub fn claim(
    folder: &Path,
    name: &str,
    model: &Path,
    options: &Options,
    checksum: u32,
) -> Result<()> {
    let new = Claim {
        folder: folder.into(),
        name: name.into(),
        model: model.canonicalize().unwrap_or_else(|_| model.into()),
        options: options.clone(),
        checksum,
    };
    // Many file systems ignore case, and a build should do the same on all of them.
    let clashes =
        |old: &&Claim| old.folder == folder && old.name.to_lowercase() == name.to_lowercase();
    let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    match taken.iter().find(clashes) {
        None => taken.push(new),
        Some(old) if *old == new => {}
        Some(old) => {
            let options = if old.options == new.options { "" } else { " with other options" };
            let case = if old.name == name { "" } else { ", and case does not tell names apart" };
            bail!(
                Embed,
                "{}: the name '{}' is taken by {}{options}{case}; give each model a name of its \
                 own with `embed_with`",
                model.display(),
                old.name,
                old.model.display()
            );
        }
    }
    Ok(())
}
