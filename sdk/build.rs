//! Archives the sources of the runtime and its bindings, so that an installed command can build
//! them for any target.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use toml::Table;
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// The members of the archive's workspace.
const CRATES: [&str; 14] = [
    "bindings/android",
    "bindings/c",
    "bindings/standalone",
    "bindings/windows-imports",
    "boards/protocol",
    "format",
    "kernels",
    "kernels-cortex-m",
    "kernels-neon",
    "kernels-riscv",
    "kernels-x86",
    "runtime",
    "self-test",
    "tests/kernel-suite",
];

/// Files and folders that go in as they are.
const OTHERS: &[&str] = &[
    "Cargo.lock",
    "bindings/android/java",
    "bindings/android/package",
    "bindings/android/tests/stand-ins",
    "bindings/c/include",
    "bindings/c/package",
    "boards/firmware/Cargo.lock",
    "boards/firmware/Cargo.toml",
    "boards/firmware/src",
    "models/digits.onnx",
    "models/digits_float.onnx",
    "models/keywords.tflite",
    "tests/models/frozen",
];

struct Archive<'a> {
    root: &'a Path,
    zip: ZipWriter<Cursor<Vec<u8>>>,
}

impl Archive<'_> {
    fn add(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        println!("cargo::rerun-if-changed={}", self.root.join(name).display());
        self.zip.start_file(name, SimpleFileOptions::default())?;
        Ok(self.zip.write_all(bytes)?)
    }

    fn add_tree(&mut self, name: &str) -> Result<()> {
        println!("cargo::rerun-if-changed={}", self.root.join(name).display());
        for entry in WalkDir::new(self.root.join(name)).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                let name = path.strip_prefix(self.root)?.to_string_lossy().replace('\\', "/");
                self.add(&name, &fs::read(path)?)?;
            }
        }
        Ok(())
    }

    fn add_manifest(&mut self, name: &str, edit: impl FnOnce(&mut Table)) -> Result<()> {
        let mut manifest = fs::read_to_string(self.root.join(name))?.parse()?;
        edit(&mut manifest);
        self.add(name, manifest.to_string().as_bytes())
    }
}

fn archive(root: &Path) -> Result<Vec<u8>> {
    let mut archive = Archive { root, zip: ZipWriter::new(Cursor::default()) };
    archive.add_manifest("Cargo.toml", |it| it["workspace"]["members"] = CRATES.to_vec().into())?;
    for name in CRATES {
        archive.add_manifest(&format!("{name}/Cargo.toml"), |manifest| {
            manifest.retain(|key, _| !["dev-dependencies", "example", "test"].contains(&key))
        })?;
        archive.add_tree(&format!("{name}/src"))?;
        if root.join(name).join("build.rs").exists() {
            archive.add_tree(&format!("{name}/build.rs"))?;
        }
    }
    OTHERS.iter().try_for_each(|name| archive.add_tree(name))?;
    Ok(archive.zip.finish()?.into_inner())
}

fn main() -> Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).context(name);
    let package = folder("CARGO_MANIFEST_DIR")?;
    let bytes = match package.parent().filter(|root| root.join("runtime/Cargo.toml").exists()) {
        Some(root) => archive(root)?,
        None => fs::read(package.join("sources.zip")).context("the package has no sources.zip")?,
    };
    Ok(fs::write(folder("OUT_DIR")?.join("sources.zip"), bytes)?)
}
