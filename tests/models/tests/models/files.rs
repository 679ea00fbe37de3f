//! ONNX files as users really save them.

use std::fs;
use std::path::Path;

use qmote::f16;
use qmote_compiler::{Error, Options, compile, compile_bytes};
use qmote_model_tests::{Packed, assert_mentions, pack, samples, try_pack, up_to};
use qmote_onnx_builder::Onnx;
use qmote_onnx_builder::proto::Entry;

fn adder() -> Onnx {
    let mut model = Onnx::new();
    model.input::<f32>("x", "2").vector("w", &[10_f32, 20.0]);
    model.node("y = Add(x, w)").output::<f32>("y");
    model
}

#[track_caller]
fn assert_adds(packed: Packed) {
    assert_eq!(packed.run(&[2], &[1.0, 2.0]), [11.0, 22.0]);
}

/// An adder whose weights are 3 bytes into the file at `location`.
fn external_adder(location: &str) -> Onnx {
    let mut model = adder();
    let weights = &mut model.graph.initializer[0];
    let entries = [("location", location), ("offset", "3"), ("length", "8")];
    weights.external_data =
        entries.map(|(key, value)| Entry { key: key.into(), value: value.into() }).into();
    (weights.raw_data, weights.data_location) = (Vec::new(), 1);
    model
}

/// Packs that adder in `folder`.
fn with_external_data(folder: &Path, location: &str) -> Result<Packed, Error> {
    fs::write(folder.join("model.onnx"), external_adder(location).bytes()).unwrap();
    compile(folder.join("model.onnx"), &Options::default()).map(Packed)
}

fn data_file() -> Vec<u8> {
    [b"abc", &adder().graph.initializer[0].raw_data[..]].concat()
}

#[test]
fn external_data_is_read_at_any_offset() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("weights.bin"), data_file()).unwrap();
    assert_adds(with_external_data(folder.path(), "weights.bin").unwrap());
}

#[test]
fn external_data_that_is_missing_or_short_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = || with_external_data(folder.path(), "weights.bin").err().unwrap();
    assert_mentions(error(), &["weights.bin"]);
    fs::write(folder.path().join("weights.bin"), &data_file()[..10]).unwrap();
    assert_mentions(error(), &["weights.bin"]);
}

#[test]
fn external_data_outside_the_folder_is_refused() {
    let top = tempfile::tempdir().unwrap();
    let (folder, outside) = (top.path().join("model"), top.path().join("weights.bin"));
    fs::create_dir(&folder).unwrap();
    fs::write(&outside, data_file()).unwrap();
    for location in ["../weights.bin", outside.to_str().unwrap()] {
        assert_mentions(with_external_data(&folder, location).err().unwrap(), &["folder"]);
    }
}

#[test]
fn a_model_in_memory_packs_as_its_file_does_but_has_no_external_data() {
    let options = Options::default();
    for path in ["../../models/digits.onnx", "../../models/digits.tflite"] {
        assert_eq!(
            compile_bytes(&fs::read(path).unwrap(), &options).unwrap(),
            compile(path, &options).unwrap()
        );
    }
    // This file does lie in the current folder.
    let model = external_adder("Cargo.toml").bytes();
    assert_mentions(compile_bytes(&model, &options).unwrap_err(), &["Cargo.toml", "from its path"]);
}

#[test]
fn weights_listed_among_the_inputs_stay_weights() {
    assert_adds(pack(adder().input::<f32>("w", "2"), &Options::default()));
}

#[test]
fn a_model_is_judged_by_its_operators_and_not_its_version() {
    assert_adds(pack(&Onnx { ir_version: 99, opset: 99, ..adder() }, &Options::default()));
}

#[test]
fn f16_in_the_int32_field_is_bit_patterns() {
    let halves = |values: [f32; 2]| values.map(f16::from_f32);
    let mut model = Onnx::new();
    model.input::<f16>("x", "2").vector::<f16>("w", &halves([0.0; 2]));
    let weights = &mut model.node("y = Add(x, w)").output::<f16>("y").graph.initializer[0];
    (weights.raw_data, weights.int32_data) = (Vec::new(), vec![0x3c00, 0xc000]);
    let y = pack(&model, &Options::default()).try_run::<_, f16>(&[2], &halves([0.5; 2]));
    assert_eq!(y.unwrap(), halves([1.5, -1.5]));
}

#[test]
fn nodes_may_come_in_any_order() {
    let mut model = samples::perceptron(2);
    let x = qmote_model_tests::noise(0, samples::WIDTH);
    let run = |model: &Onnx| pack(model, &up_to(1)).run(&[1, samples::WIDTH], &x);
    let in_order = run(&model);
    model.graph.node.reverse();
    assert_eq!(run(&model), in_order);
}

#[test]
fn files_that_stand_in_for_a_model_are_named() {
    for (file, cause) in [
        (&b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"[..], "git lfs pull"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04", "archive"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b"\x93NUMPY\x01\0", "an array"),
        (b"\x14\0\0\0ORTM", ".onnx file"),
        (b"", "empty"),
        (b"hello, world", "not a whole ONNX model"),
    ] {
        let error = try_pack(file.into(), &Options::default()).err().unwrap();
        assert_mentions(error, &["model.onnx", cause]);
    }
}

#[test]
fn a_file_cut_anywhere_in_its_graph_is_refused() {
    let file = adder().bytes();
    let graph_end = file.iter().rposition(|&byte| byte == b'y').unwrap();
    for length in 1..graph_end {
        let error = try_pack(file[..length].into(), &Options::default()).err().unwrap();
        assert_mentions(error, &["download it again"]);
    }
}

#[test]
fn the_same_model_packs_to_the_same_bytes() {
    for model in samples::all() {
        assert!(pack(&model, &up_to(9)).0[..] == pack(&model, &up_to(9)).0[..]);
    }
}
