//! Several models in one build script.

use std::fs;
use std::process::Command;

use qmote_compiler::{Options, compile};
use tempfile::TempDir;

/// A package with two models of one file name, which is its own `OUT_DIR`.
struct Package(TempDir);

impl Package {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for (folder, sample) in [("a", "digits.onnx"), ("b", "digits_float.onnx")] {
            let folder = root.path().join(folder);
            fs::create_dir(&folder).unwrap();
            fs::copy(format!("../../models/{sample}"), folder.join("model.onnx")).unwrap();
        }
        Self(root)
    }

    /// The errors of a build.
    fn build(&self, models: &[&str]) -> String {
        let mut script = Command::new(env!("CARGO_BIN_EXE_several"));
        script.env("OUT_DIR", self.0.path()).env("TARGET", "aarch64-linux-android");
        let output = script.args(models).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    fn holds(&self, name: &str, model: &str) -> bool {
        let packed = compile(self.0.path().join(model), &Options::default()).unwrap();
        fs::read(self.0.path().join(format!("{name}.qmote"))).unwrap() == *packed
    }
}

#[test]
fn a_name_that_is_taken_is_an_error_and_keeps_its_model() {
    for (second, words) in [
        ("b/model.onnx", "b/model.onnx: the name 'model' is taken by"),
        ("model,b/model.onnx,any", "is taken by"),
        ("MODEL,b/model.onnx,any", "case"),
        ("model,a/model.onnx,cortex-m4", "with other options"),
    ] {
        let package = Package::new();
        let error = package.build(&["a/model.onnx", second]);
        assert!(error.contains(words) && error.contains("`embed_with`"), "{error}");
        assert!(package.holds("model", "a/model.onnx"));
    }
}

#[test]
fn a_call_may_be_repeated_and_another_name_is_free() {
    let package = Package::new();
    assert_eq!(package.build(&["a/model.onnx", "./a/model.onnx", "b,b/model.onnx,any"]), "");
    assert!(package.holds("model", "a/model.onnx") && package.holds("b", "b/model.onnx"));
}

#[test]
fn neither_an_earlier_build_nor_a_failed_call_takes_a_name() {
    let package = Package::new();
    assert_eq!(package.build(&["a/model.onnx"]), "");
    let error = package.build(&["absent/model.onnx", "b/model.onnx"]);
    assert!(error.starts_with("absent/") && error.lines().count() == 1, "{error}");
    assert!(package.holds("model", "b/model.onnx"));
}
