//! Folders of models with recorded inputs, such as those that `xtask/models` writes.
//!
//! An entry is a folder with `model.onnx` or `model.tflite`, `case_0/input_I.npy` and `meta.json`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

/// A model and one set of inputs.
pub struct Entry {
    pub model: PathBuf,
    /// In the model's order.
    pub inputs: Vec<PathBuf>,
    /// The arguments for `qmote pack`.
    pub options: Vec<String>,
}

#[derive(serde::Deserialize)]
struct Meta {
    #[serde(default)]
    options: Vec<String>,
}

/// The names of the entries in `folder`, sorted.
pub fn names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for child in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let child = child?;
        if child.path().join("meta.json").exists() {
            names.push(child.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

impl Entry {
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let meta = fs::read(folder.join("meta.json")).context("meta.json")?;
        let Meta { options } = serde_json::from_slice(&meta).context("meta.json")?;
        let models = ["model.onnx", "model.tflite"].map(|file| folder.join(file));
        let model = models.into_iter().find(|path| path.exists()).context("it has no model")?;
        let inputs = (0..).map(|index| folder.join(format!("case_0/input_{index}.npy")));
        let inputs = Vec::from_iter(inputs.take_while(|path| path.exists()));
        ensure!(!inputs.is_empty(), "it has no case_0/input_0.npy");
        Ok(Self { model, inputs, options })
    }

    /// Packs the model for the default target.
    pub fn pack(&self, shell: &Shell, qmote: &Path, packed: &Path) -> Result<()> {
        let Self { model, options, .. } = self;
        printed(cmd!(shell, "{qmote} pack {model} -o {packed} {options...}")).map(drop)
    }
}

/// What `command` prints. If it fails, the error is what it complained of.
pub fn printed(command: Cmd) -> Result<String> {
    let output = command.quiet().ignore_status().output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} ({})", complaint.trim(), output.status);
    Ok(String::from_utf8(output.stdout)?)
}
