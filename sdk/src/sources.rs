//! The sources that builds start from: a checkout, or the copy that this crate holds.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Cursor, Read};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell};
use zip::ZipArchive;

use crate::{Contents, Files, Lines};

/// What `build.rs` has archived.
pub const ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sources.zip"));

/// The archive's files whose paths start with `prefix`.
pub fn archived(prefix: &str) -> Result<Files> {
    let (mut archive, mut files) = (ZipArchive::new(Cursor::new(ARCHIVE))?, Vec::new());
    for index in 0..archive.len() {
        let (mut file, mut bytes) = (archive.by_index(index)?, Vec::new());
        if file.name().starts_with(prefix) {
            file.read_to_end(&mut bytes)?;
            files.push((file.name().into(), bytes));
        }
    }
    Ok(files)
}

pub(crate) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A workspace, and the folder for its builds.
#[derive(Clone)]
pub struct Sources {
    pub root: PathBuf,
    pub target_dir: PathBuf,
}

impl Sources {
    /// The checkout that this crate was built in, for the project's own tasks.
    pub fn checkout() -> Self {
        Self::at(&Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""))
    }

    fn at(root: &Path) -> Self {
        let target_dir = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
        Self { root: root.components().collect(), target_dir }
    }

    /// The archive, unpacked in the user's cache. Each version of it has a folder of its own.
    /// `QMOTE_SOURCES` names a checkout to take its place.
    pub fn installed() -> Result<Self> {
        let folder = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        if let Some(root) = folder("QMOTE_SOURCES") {
            let is_checkout = root.join("sdk/Cargo.toml").exists();
            ensure!(is_checkout, "QMOTE_SOURCES is {}, which is no clone of qmote", root.display());
            return Ok(Self::at(&path::absolute(root)?));
        }
        let cache = folder("QMOTE_CACHE").or_else(|| Some(dirs::cache_dir()?.join("qmote")));
        let cache =
            cache.context("there is no home folder for builds; set QMOTE_CACHE to a folder")?;
        let root = path::absolute(cache)?.join(format!("sources-{}", digest(ARCHIVE)));
        let sources = Self { target_dir: root.join("target"), root };
        sources.unpack().with_context(|| {
            format!("cannot write {}; set QMOTE_CACHE to another folder", sources.root.display())
        })?;
        Ok(sources)
    }

    /// Writes only what differs, so that Cargo keeps its builds and a damaged copy is mended.
    fn unpack(&self) -> Result<()> {
        let _lock = self.lock("sources")?;
        let shell = Shell::new()?;
        for (name, bytes) in archived("")? {
            let path = self.root.join(&name);
            // Cargo takes the crates that were left out off the lock file.
            let is_kept = name == "Cargo.lock" && path.metadata().is_ok_and(|it| it.len() > 0);
            if !is_kept && fs::read(&path).ok().as_ref() != Some(&bytes) {
                shell.write_file(path, bytes)?;
            }
        }
        Ok(())
    }

    /// A shell at the top of the workspace.
    pub fn shell(&self) -> Result<Shell> {
        let shell = Shell::new()?;
        shell.change_dir(&self.root);
        Ok(shell)
    }

    /// Keeps other processes from work of this name until the result is dropped. Variants of a
    /// build end at the same path, so each must be read before the next is built.
    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        fs::create_dir_all(&self.target_dir)?;
        let lock = File::create(self.target_dir.join(format!("{name}.lock")))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Runs a Cargo command that builds `contents` with `rustflags`, whatever the user's are.
    pub(crate) fn cargo(
        &self,
        command: Cmd,
        rustflags: &[String],
        contents: &Contents,
    ) -> Result<()> {
        let mut command = command.env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
        // A profile of the user's own projects would change every figure.
        let names = env::vars_os().map(|(name, _)| name);
        let profiles = names.filter(|name| name.to_string_lossy().starts_with("CARGO_PROFILE_"));
        command = profiles.fold(command, Cmd::env_remove);
        command = match &contents.operators {
            Some(codes) => {
                let list: String = codes.iter().map(|code| format!("{code:05},")).collect();
                command.env("QMOTE_ROUTINES", list)
            }
            None => command.env_remove("QMOTE_ROUTINES"),
        };
        if let Some(cases) = &contents.self_test {
            let path = self.target_dir.join(format!("self-test-{}", digest(cases)));
            if fs::read(&path).ok().as_ref() != Some(cases) {
                fs::write(&path, cases)?;
            }
            command = command.env("QMOTE_SELF_TEST", path);
        }
        run(command)
    }
}

/// Runs a tool, whose words are shown only if it fails.
pub(crate) fn run(command: Cmd) -> Result<()> {
    let command = command.quiet().ignore_status();
    let output = command.output()?;
    let words = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), Lines(format!("`{command}` failed:\n{}", words.trim_end())));
    Ok(())
}
