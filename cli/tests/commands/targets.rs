//! `board`, `sdk` and `self-test`, as far as they need no other Rust target. The step `installed` of
//! the checks has the rest.

use std::fs;

use crate::folder::Folder;

/// Runs a line that must fail, with a cache in the folder and with these variables.
fn refusal(folder: &Folder, variables: &str, line: &str) -> String {
    folder
        .expect_of_shell(1, &format!("QMOTE_SOURCES= QMOTE_CACHE=cache {variables} \"$0\" {line}"))
}

#[test]
fn one_message_lists_all_that_is_missing() {
    let folder = Folder::new();
    let cases = [
        ("board m4 digits.onnx digit_3.npy", ["add thumbv7em-none-eabihf`", "qemu-system-arm`"]),
        ("board rv32imc digits.onnx digit_3.npy", ["add riscv32imc-unknown", "qemu-system-misc`"]),
        ("sdk android", ["aarch64-linux-android x86_64-linux-android`", "`javac`"]),
        ("sdk cortex-m33 --soft-float", ["add thumbv8m.main-none-eabi`", "`cc`"]),
    ];
    for (line, remedies) in cases {
        let message = refusal(&folder, "PATH=/absent", &format!("{line} -o out"));
        for words in remedies.iter().chain(&["\n  - Rust 1.", "rustup.rs"]) {
            assert!(message.contains(words), "{message}");
        }
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_request_that_makes_no_sense_is_refused_before_any_build() {
    let folder = Folder::new();
    let cases = [
        ("sdk cortex-m5", "choose from cortex-m0, cortex-m3"),
        ("sdk cortex-m4 --layout esp-idf", "name rv32imc"),
        ("sdk aarch64-linux-android --layout zephyr", "is for microcontrollers"),
        ("sdk aarch64-linux-android --soft-float", "is for microcontrollers"),
        ("sdk android --layout arduino", "are for C libraries"),
        ("sdk m4 --quantize int8", "there is none"),
        ("sdk m4 --for absent.onnx", "absent.onnx"),
        ("sdk m4 --for adder.onnx", "--dim n="),
        ("self-test m4 --flash 0x804", "a multiple of 128"),
        ("self-test x86_64-pc-windows-msvc", "name a core"),
        ("self-test aarch64-linux-android --flash 0x800", "are for a core"),
    ];
    for (line, words) in cases {
        let message = refusal(&folder, "PATH=/absent", &format!("{line} -o out"));
        assert!(message.contains(words), "{line}: {message}");
    }
    assert!(refusal(&folder, "", "sdk android -o app.aar").contains("-o names a folder"));
}

#[test]
fn a_damaged_cache_is_mended_and_a_sound_one_is_left_alone() {
    let folder = Folder::new();
    let unpack = || refusal(&folder, "PATH=/absent", "sdk m4 -o out");
    unpack();
    let root = fs::read_dir(folder.path("cache")).unwrap().next().unwrap().unwrap().path();
    let [damaged, sound] = ["runtime/src/lib.rs", "Cargo.toml"].map(|name| root.join(name));
    let changed = || sound.metadata().unwrap().modified().unwrap();
    let (text, before) = (fs::read(&damaged).unwrap(), changed());
    fs::write(&damaged, "").unwrap();
    unpack();
    assert_eq!((fs::read(&damaged).unwrap(), changed()), (text, before));
}

#[test]
fn the_self_test_has_a_row_for_each_kernel_set() {
    let folder = Folder::new();
    let report = folder.qmote("self-test --with digits.tflite");
    assert!(
        report.ends_with("\nPassed.\n") && report.contains("| digits.tflite, ns |"),
        "{report}"
    );
    for set in folder.qmote("kernels").lines() {
        assert!(report.contains(&format!("\n| {set} | ")), "{report}");
    }
}
