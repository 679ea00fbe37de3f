//! Runs the `qmote` command in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use qmote_cli::array::Array;
use qmote_onnx_builder::Onnx;
use serde_json::Value;
use tempfile::TempDir;

/// A folder to work in, with a copy of the samples and `adder.onnx`.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for sample in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../models")).unwrap()
        {
            let sample = sample.unwrap();
            if sample.path().is_file() {
                fs::copy(sample.path(), folder.0.path().join(sample.file_name())).unwrap();
            }
        }
        let mut adder = Onnx::new();
        adder.input::<f32>("x", "n,3").input::<f32>("total", "n,3");
        adder.nodes("y = Sub(x, total)\n next = Add(total, x)");
        folder.write("adder.onnx", &adder.output::<f32>("y").output::<f32>("next").bytes());
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn save(&self, name: &str, shape: &[usize], values: &[f32]) {
        Array::new(shape.into(), values).write(&self.path(name)).unwrap();
    }

    pub fn numbers(&self, name: &str) -> Vec<f64> {
        Array::read(&self.path(name)).unwrap().numbers()
    }

    /// What the command prints: to standard output if `status` is 0, and else to standard error.
    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> String {
        self.finish(status, Command::new(env!("CARGO_BIN_EXE_qmote")).args(line.split(' ')))
    }

    /// The same for a line of the shell, in which `$0` is the command.
    #[cfg(unix)]
    #[track_caller]
    pub fn expect_of_shell(&self, status: i32, line: &str) -> String {
        self.finish(status, Command::new("sh").args(["-c", line, env!("CARGO_BIN_EXE_qmote")]))
    }

    #[track_caller]
    fn finish(&self, status: i32, command: &mut Command) -> String {
        let done = command.current_dir(&self.0).output().unwrap();
        let [out, errors] = [done.stdout, done.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(done.status.code(), Some(status), "{errors}");
        let (spoken, silent) = if status == 0 { (out, errors) } else { (errors, out) };
        assert_eq!(silent, "");
        spoken
    }

    #[track_caller]
    pub fn qmote(&self, line: &str) -> String {
        self.expect(0, line)
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.qmote(&format!("{line} --json"))).unwrap()
    }
}
