//! The folder of `-o`, which holds the outputs of one run or a library, and loses no other file.
//!
//! Those are plain files, so a record beside them tells which ones qmote wrote. It
//! knows them by their contents: one that the user has changed or replaced is the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crc::{CRC_64_XZ, Crc, Digest, Table};
use qmote_sdk::Files;

use crate::array::Array;
use crate::files::{self, Staged};

const RECORD: &str = ".qmote-outputs";
/// The record starts with this, and then has a [`line`] for each file.
const TITLE: &str = "# The files that `qmote run` wrote here and may replace, with their CRC-64.\n";

/// What a file of the folder will hold.
enum Contents<'a> {
    Array(&'a Array),
    Bytes(&'a [u8]),
}

impl Contents<'_> {
    fn write(&self, to: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Array(array) => array.encode(to),
            Self::Bytes(bytes) => to.write_all(bytes),
        }
    }
}

/// Writes `output_0.npy` and so on, and the named `extras` beside them, and removes the further
/// outputs of earlier runs. It touches none of `sources`, nothing outside `folder`, and only by
/// `force` a file that it did not write.
pub fn save(
    folder: &Path,
    outputs: &[Array],
    extras: &[(&str, &[u8])],
    sources: &[PathBuf],
    force: bool,
) -> Result<()> {
    let arrays = outputs.iter().enumerate().map(|(index, it)| (name(index), Contents::Array(it)));
    let extras = extras.iter().map(|&(name, bytes)| (name.into(), Contents::Bytes(bytes)));
    create(folder)?;
    let earlier = present(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    replace(folder, arrays.chain(extras).collect(), earlier, sources, force)
}

/// Writes files under `folder` with the same care, and removes none.
pub fn save_files(folder: &Path, files: &Files, sources: &[PathBuf], force: bool) -> Result<()> {
    let new = files.iter().map(|(name, bytes)| (name.clone(), Contents::Bytes(bytes)));
    replace(folder, new.collect(), BTreeSet::new(), sources, force)
}

fn create(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Writes the `new` files, and removes the others of `present`.
fn replace(
    folder: &Path,
    new: BTreeMap<String, Contents>,
    mut present: BTreeSet<String>,
    sources: &[PathBuf],
    force: bool,
) -> Result<()> {
    let lines = new.iter().map(|(name, contents)| line(name, |to| contents.write(to)));
    let mut lines: BTreeSet<String> = lines.collect::<io::Result<_>>()?;
    present.extend(new.keys().filter(|name| folder.join(name).symlink_metadata().is_ok()).cloned());
    let record_path = folder.join(RECORD);
    let record = read_record(&record_path, force)?;

    let mut old_lines = BTreeSet::new();
    for name in &present {
        let path = folder.join(name);
        let shown = path.display();
        ensure!(
            !sources.iter().any(|source| files::is_same(source, &path)),
            "this run reads {shown}, and its outputs would take that file's place; choose another \
             folder for -o"
        );
        ensure!(!path.is_dir(), "{shown} is a folder; choose another folder for -o");
        let verb = if new.contains_key(name) { "replace" } else { "remove" };
        if path.is_symlink() {
            ensure!(
                force,
                "{shown} is a symbolic link; choose another folder for -o, or add --force to \
                 {verb} the link"
            );
        } else if files::holds_data(&path) {
            let found = line(name, |to| io::copy(&mut File::open(&path)?, to).map(drop));
            let own = found.ok().filter(|line| record.contains(line) || lines.contains(line));
            ensure!(
                own.is_some() || force,
                "{shown} exists, and qmote has no record of writing it; choose another folder for \
                 -o, or add --force to {verb} it"
            );
            old_lines.extend(own);
        }
    }
    // The extras of an earlier run that this one leaves alone are still qmote's.
    lines.extend(record.into_iter().filter(|line| {
        line.split_once(' ')
            .is_some_and(|(_, name)| !present.contains(name) && folder.join(name).is_file())
    }));

    let stage = |(name, contents): (_, &Contents)| {
        let path = folder.join(name);
        path.parent().map(create).transpose()?;
        Staged::without_following(&path, |to| contents.write(to))
    };
    let staged = new.iter().map(stage).collect::<Result<Vec<_>>>()?;
    // Wherever this is interrupted, the next run knows both the old files and the new.
    write_record(&record_path, &(&old_lines | &lines))?;
    for stale in present.iter().filter(|&it| !new.contains_key(it)).map(|it| folder.join(it)) {
        fs::remove_file(&stale).with_context(|| format!("cannot remove {}", stale.display()))?;
    }
    staged.into_iter().try_for_each(Staged::commit)?;
    if old_lines.is_subset(&lines) { Ok(()) } else { write_record(&record_path, &lines) }
}

fn name(index: usize) -> String {
    format!("output_{index}.npy")
}

/// The names in `folder` that an output of some model would have.
fn present(folder: &Path) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        // Where the file system ignores case, `Output_0.NPY` is in the way too.
        let lower = entry?.file_name().to_string_lossy().to_ascii_lowercase();
        let index = lower.strip_prefix("output_").and_then(|rest| rest.strip_suffix(".npy"));
        let found = index.and_then(|index| index.parse().ok()).map(name);
        names.extend(found.filter(|name| folder.join(name).symlink_metadata().is_ok()));
    }
    Ok(names)
}

fn read_record(path: &Path, force: bool) -> Result<BTreeSet<String>> {
    if !files::holds_data(path) && !path.is_symlink() {
        return Ok(BTreeSet::new());
    }
    // A link leads to the record of another folder, or to none.
    let text = if path.is_symlink() {
        String::new()
    } else {
        fs::read_to_string(path).unwrap_or_default()
    };
    let mut lines = text.lines();
    ensure!(
        lines.next() == Some(TITLE.trim_end()) || force,
        "{} is not qmote's record of its outputs; choose another folder for -o, or add --force to \
         replace it",
        path.display()
    );
    Ok(lines.map(String::from).collect())
}

fn write_record(path: &Path, lines: &BTreeSet<String>) -> Result<()> {
    let text = lines.iter().fold(TITLE.to_owned(), |text, line| text + line + "\n");
    Staged::without_following(path, |to| to.write_all(text.as_bytes()))?.commit()
}

/// What the record says of a file whose contents `fill` writes.
fn line(name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<String> {
    static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_XZ);
    let mut checksum = Checksum(CRC.digest());
    let mut buffered = BufWriter::new(&mut checksum);
    fill(&mut buffered).and_then(|()| buffered.flush())?;
    drop(buffered);
    Ok(format!("{:016x} {name}", checksum.0.finalize()))
}

struct Checksum(Digest<'static, u64, Table<16>>);

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save_report(folder: &Path, report: Option<&str>, force: bool) -> Result<()> {
        let extra = report.map(|text| ("report.json", text.as_bytes()));
        save(folder, &[Array::new(vec![1], &[1_f32])], extra.as_slice(), &[], force)
    }

    #[test]
    fn an_extra_replaces_its_own_file_even_after_a_run_without_it() {
        let folder = tempfile::tempdir().unwrap();
        for report in [Some("first"), None, Some("second")] {
            save_report(folder.path(), report, false).unwrap();
        }
        assert_eq!(fs::read(folder.path().join("report.json")).unwrap(), b"second");
    }

    #[test]
    fn an_extra_replaces_a_file_of_the_user_only_by_force() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report.json");
        fs::write(&path, "precious").unwrap();
        let error = save_report(folder.path(), Some("new"), false).unwrap_err();
        assert!(error.to_string().contains("report.json exists"), "{error}");
        assert_eq!(fs::read(&path).unwrap(), b"precious");
        assert!(!folder.path().join("output_0.npy").exists());
        save_report(folder.path(), Some("new"), true).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
    }
}
