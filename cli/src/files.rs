//! Writing files so that a failure loses nothing.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// New contents for a file, which is as it was until they are committed.
pub struct Staged {
    path: PathBuf,
    /// `None` for a device or a pipe, which has the contents already.
    file: Option<NamedTempFile>,
}

impl Staged {
    /// Has `fill` write the contents. A symbolic link keeps pointing where it did.
    pub fn new(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        let staged = if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            // A device such as /dev/null stays a device.
            let filled = File::create(path).and_then(|device| write_buffered(&device, fill));
            filled.map(|()| Self { path: path.into(), file: None })
        } else {
            follow_links(path).and_then(|path| Self::beside(path, existing, fill))
        };
        staged.with_context(|| format!("cannot write {}", path.display()))
    }

    /// The same, but a symbolic link is itself replaced, and what it points to is left alone.
    pub fn without_following(
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self> {
        if !path.is_symlink() {
            return Self::new(path, fill);
        }
        Self::beside(path.into(), None, fill)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Writes a temporary file in the folder of `path`, with the permissions of an `existing` one.
    fn beside(
        path: PathBuf,
        existing: Option<Metadata>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let folder = path.parent().filter(|folder| folder != &"").unwrap_or(".".as_ref());
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Some(metadata) = &existing {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        write_buffered(file.as_file(), fill)?;
        if existing.is_some() {
            // Some file systems tell only now that they are full.
            file.as_file().sync_data()?;
        }
        Ok(Self { path, file: Some(file) })
    }

    /// Replaces the file in one step. Its other hard links keep the old contents.
    pub fn commit(self) -> Result<()> {
        let Some(file) = self.file else { return Ok(()) };
        let persisted = file.persist(&self.path).map(drop).map_err(|failure| failure.error);
        persisted.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn write_buffered(
    file: &File,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(1 << 16, file);
    fill(&mut buffered).and_then(|()| buffered.flush())
}

/// Where a file at `path` is, or would be: a link may lead to none yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links lead in a circle"))
}

/// Replaces `path` in one step, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    Staged::new(path, |to| to.write_all(bytes))?.commit()
}

/// Whether both paths lead to one existing file. It opens neither, since a pipe would wait.
pub fn is_same(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().map(|file| (file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = Path::canonicalize;
    matches!((identity(a), identity(b)), (Ok(a), Ok(b)) if a == b)
}

/// Whether writing to `path` would lose anything: it is a file that is not empty, or a disk.
pub fn holds_data(path: &Path) -> bool {
    let Ok(file) = path.metadata() else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_block_device(&file.file_type()) {
        return true;
    }
    file.is_file() && file.len() > 0
}

/// The contents of a file, if there is memory for them.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = qmote_compiler::reserved(file.metadata()?.len().try_into()?)?;
    io::Read::read_to_end(&mut file, &mut bytes)?;
    Ok(bytes)
}
