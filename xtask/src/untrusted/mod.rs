//! The long checks that no file makes qmote panic, hang or take much memory.

pub mod damage;
pub mod fuzz;

use std::path::PathBuf;

use anyhow::Result;
use walkdir::WalkDir;

use crate::workspace;

/// The extension of each kind of file that qmote reads, and the name of its fuzz target.
const KINDS: [(&str, &str); 3] = [("onnx", "onnx"), ("tflite", "tflite"), ("qmote", "packed")];

/// The files that the checks start from.
#[derive(clap::Args)]
struct Seeds {
    /// More folders to take models from, besides those of this repository.
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl Seeds {
    /// The contents of those with this extension and at most `most_bytes`, in a fixed order.
    fn read(&self, extension: &str, most_bytes: u64) -> Result<Vec<Vec<u8>>> {
        let own = ["models", "tests/embedding", "tests/models/frozen"];
        let own = own.map(|folder| workspace::root().join(folder));
        let folders = own.iter().chain(&self.folders);
        let mut files = Vec::new();
        for entry in folders.flat_map(|folder| WalkDir::new(folder).sort_by_file_name()) {
            let path = entry?.into_path();
            if path.extension() == Some(extension.as_ref()) && path.metadata()?.len() <= most_bytes
            {
                files.push(std::fs::read(path)?);
            }
        }
        Ok(files)
    }
}
