//! Memory that cannot be had is an error that gives its size.

use std::fs::File;

use qmote_onnx_builder::Onnx;

use crate::folder::Folder;

/// Asserts that the command, with 50 MB, fails for want of `bytes` for `what`.
#[track_caller]
fn assert_lacks(folder: &Folder, line: &str, what: &str, bytes: impl ToString) {
    let message = folder.expect_of_shell(1, &format!("ulimit -v 50000; exec \"$0\" {line}"));
    let words = format!("{what}: cannot allocate {}", bytes.to_string());
    assert!(message.contains(&words) && message.lines().count() == 1, "{message}");
}

/// With `x.npy`, and `grown.onnx`, which repeats that `length` times.
fn folder_with_grown(length: i64) -> Folder {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1").vector("shape", &[length]).node("y = Expand(x, shape)");
    folder.write("grown.onnx", &model.output::<f32>("y").bytes());
    folder.save("x.npy", &[1], &[1.0]);
    folder
}

#[test]
fn an_arena() {
    let folder = folder_with_grown(100_000_000);
    folder.qmote("pack grown.onnx -o grown.qmote");
    let bytes = &folder.json("inspect grown.qmote")["arena_bytes"];
    for line in [
        "run grown.onnx x.npy",
        "run grown.qmote x.npy",
        "bench grown.qmote",
        "compare grown.qmote grown.qmote x.npy",
    ] {
        assert_lacks(&folder, line, "the arena", bytes);
    }
}

#[test]
fn the_copy_of_an_output() {
    assert_lacks(&folder_with_grown(6_500_000), "run grown.onnx x.npy", "output 'y'", 26_000_000);
}

#[test]
fn the_outputs_of_all_steps() {
    let folder = folder_with_grown(1_000_000);
    folder.save("x.npy", &[1000, 1], &[1.0; 1000]);
    assert_lacks(&folder, "run grown.onnx x.npy --steps", "output 'y'", 4_000_000_000_u64);
}

#[test]
fn a_seeded_input() {
    let line = "bench adder.onnx --dim n=20000000";
    assert_lacks(&Folder::new(), line, "seeded input 'x'", 240_000_000);
}

#[test]
fn a_constant() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1").scalar("one", 1_f32).vector("shape", &[15_000_000_i64]);
    model.nodes("ones = Expand(one, shape)\n sum = ReduceSum(ones)\n y = Add(x, sum)");
    folder.write("ones.onnx", &model.output::<f32>("y").bytes());
    assert_lacks(&folder, "pack ones.onnx -o ones.qmote", "computing a constant", 60_000);
}

#[test]
fn a_file() {
    let folder = Folder::new();
    File::create(folder.path("large")).unwrap().set_len(1 << 30).unwrap();
    assert_lacks(&folder, "inspect large", "large", 1 << 30);
    assert_lacks(&folder, "run digits.onnx large", "large", 1 << 30);
}

#[test]
fn a_damaged_array_does_not_ask_for_any() {
    let folder = Folder::new();
    folder.write("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{}");
    let line = "ulimit -v 50000; exec \"$0\" run digits.onnx x.npy";
    assert!(folder.expect_of_shell(1, line).contains("cut short"));
}
