//! Finds the files of samples, and opens the arrays in each.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};
use zip::ZipArchive;

use super::npy::Npy;
use crate::error::{Error, Result, Within, bail, ensure, error, list};
use crate::{InputInfo, limits};

/// What a file holds.
pub enum Contents<'a> {
    /// One for each input.
    Arrays(Vec<Npy<'a>>),
    Wav(Vec<u8>),
}

/// `path` itself, or the files in and below it in the order of their names. Hidden ones are left out.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    let kind = path.metadata().map_err(Error::io).within(path.display())?;
    if kind.is_file() {
        return Ok(vec![path.into()]);
    }
    ensure!(
        kind.is_dir(),
        "{}: samples are read several times, so they must be in a file",
        path.display()
    );
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
    {
        let entry = entry.map_err(Error::new)?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file()
            && ["npy", "npz", "wav"].iter().any(|it| extension.eq_ignore_ascii_case(it))
        {
            files.push(entry.into_path());
        }
    }
    ensure!(
        !files.is_empty(),
        "{}: there are no samples in this folder; it needs .npy, .npz or .wav files",
        path.display()
    );
    Ok(files)
}

/// Shows `visit` what the file has for these inputs.
pub fn open<T>(
    path: &Path,
    inputs: &[InputInfo],
    visit: impl FnOnce(Contents) -> Result<T>,
) -> Result<T> {
    let reader = || File::open(path).map(BufReader::new).map_err(Error::io);
    let mut file = reader()?;
    let start = file.fill_buf().map_err(Error::io)?;
    if start.starts_with(b"RIFF") {
        return visit(Contents::Wav(limits::read(path, limits::MODEL_BYTES)?));
    } else if !start.starts_with(b"PK") {
        let length = path.metadata().map_err(Error::io)?.len();
        let array = Npy::new(file, length)?;
        ensure!(
            inputs.len() == 1,
            "it is one array, but the model has {} inputs; save an .npz file with {}",
            inputs.len(),
            list(inputs.iter().map(|it| format!("'{}'", it.name)))
        );
        return visit(Contents::Arrays(vec![array]));
    }

    // The arrays are read side by side, so each has the archive to itself.
    let unreadable = |cause| error!("it cannot be read as an .npz file; save it again: {cause}");
    let archives = inputs.iter().map(|_| ZipArchive::new(reader()?).map_err(unreadable));
    let mut archives = archives.collect::<Result<Vec<_>>>()?;
    let mut arrays = Vec::new();
    for (index, archive) in archives.iter_mut().enumerate() {
        let name = member(&Vec::from_iter(archive.file_names()), inputs, index)?;
        let member = archive.by_name(&name).map_err(unreadable)?;
        let length = member.size();
        arrays.push(Npy::new(BufReader::new(member), length).within(name)?);
    }
    visit(Contents::Arrays(arrays))
}

/// The name of an input's array: its own, its alias, or that which NumPy gives by position.
fn member(members: &[&str], inputs: &[InputInfo], index: usize) -> Result<String> {
    let InputInfo { name, alias, .. } = &inputs[index];
    let spellings = [Some(name.clone()), alias.clone(), Some(format!("arr_{index}"))];
    let mut spellings = spellings.into_iter().flatten().map(|it| it + ".npy");
    match (spellings.find(|it| members.contains(&it.as_str())), members) {
        (Some(found), _) => Ok(found),
        (None, &[only]) if inputs.len() == 1 => Ok(only.into()),
        (None, _) => bail!(
            "it needs an array named '{name}', and has {}",
            match members {
                [] => "none".into(),
                _ => list(members.iter().map(|it| format!("'{}'", it.trim_end_matches(".npy")))),
            }
        ),
    }
}
