//! `embed`, in a process with the environment that Cargo gives a build script.

use std::fs;
use std::process::Command;

use qmote_compiler::{AlignedBytes, Options, Target, compile};
use qmote_onnx_builder::Onnx;
use qmote_onnx_builder::proto::Entry;

const DIGITS: &str = "../../models/digits.onnx";
const M4: &str = "thumbv7em-none-eabihf";
const V8M: &str = "thumbv8m.main-none-eabihf";
const PLENTY: &str = "1000000";

#[derive(Debug)]
struct Built {
    packed: Vec<u8>,
    told_cargo: String,
}

/// What the script built, or its error.
fn build(triple: &str, flags: &str, arguments: &[&str]) -> Result<Built, String> {
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_qmote-embedding-tests"))
        .args(arguments)
        .env("OUT_DIR", folder.path())
        .envs([("TARGET", triple), ("CARGO_ENCODED_RUSTFLAGS", flags)])
        .output()
        .unwrap();
    if !output.status.success() {
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let packed = fs::read(folder.path().join(format!("{}.qmote", arguments[0]))).unwrap();
    Ok(Built { packed, told_cargo: String::from_utf8(output.stdout).unwrap() })
}

fn build_model(triple: &str, flags: &str, model: &str) -> Result<Built, String> {
    build(triple, flags, &["model", model, PLENTY, PLENTY])
}

fn digits_for(target: Target) -> AlignedBytes {
    compile(DIGITS, &Options::default().target(target)).unwrap()
}

fn file_of(bytes: &[u8]) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::with_suffix(".onnx").unwrap().into_temp_path();
    fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn the_layout_follows_the_target_and_its_flags() {
    for (triple, flags, target) in [
        ("aarch64-linux-android", "", Target::Any),
        ("thumbv6m-none-eabi", "", Target::CortexM0),
        ("riscv32imc-unknown-none-elf", "", Target::Rv32imc),
        (M4, "", Target::CortexM4),
        (V8M, "-Ctarget-cpu=cortex-m33", Target::CortexM4),
        (V8M, "-C\x1ftarget-cpu=cortex-m55", Target::CortexM55),
    ] {
        let built = build_model(triple, flags, DIGITS).unwrap();
        assert!(built.packed == *digits_for(target), "{triple} {flags}");
        assert_eq!(built.told_cargo, format!("cargo::rerun-if-changed={DIGITS}\n"));
    }
}

#[test]
fn a_target_among_the_options_wins() {
    let built = build(M4, "", &["model", DIGITS, PLENTY, PLENTY, "cortex-m55"]).unwrap();
    assert!(built.packed == *digits_for(Target::CortexM55));
    assert!(built.packed != *digits_for(Target::CortexM4));
}

#[test]
fn a_core_left_on_the_fallback_draws_a_warning_with_the_flag() {
    let told = build_model(V8M, "", DIGITS).unwrap().told_cargo;
    assert!(told.starts_with("cargo::warning=") && told.contains("-C target-cpu="), "{told}");
}

#[test]
fn a_packed_file_is_included_as_it_is_unless_damaged_or_given_options() {
    let mut packed = digits_for(Target::Any).to_vec();
    let file = file_of(&packed);
    let path = file.to_str().unwrap();
    assert!(build_model(M4, "", path).unwrap().packed == packed);
    let error = build(M4, "", &["model", path, PLENTY, PLENTY, "x86"]).unwrap_err();
    assert!(error.contains("already packed"), "{error}");

    let among_the_weights = packed.len() / 2;
    packed[among_the_weights] ^= 1;
    fs::write(path, packed).unwrap();
    let error = build_model(M4, "", path).unwrap_err();
    assert!(error.contains(path) && error.contains("checksum"), "{error}");
}

#[test]
fn an_unsupported_model_fails_with_the_message_of_the_compiler() {
    let file = file_of(
        &Onnx::new().input::<f32>("x", "2,2").node("y = Det(x)").output::<f32>("y").bytes(),
    );
    let message = compile(&file, &Options::default()).err().unwrap().to_string();
    assert!(message.contains("Det"), "{message}");
    let error = build_model(M4, "", file.to_str().unwrap()).unwrap_err();
    assert_eq!(error, format!("Error: {message}\n"));
}

#[test]
fn a_model_one_byte_too_large_fails_with_both_sizes() {
    let packed = digits_for(Target::CortexM4);
    let (flash, ram) = (packed.len(), qmote::Model::new(&packed).unwrap().arena_bytes());
    let on = |flash: usize, ram: usize| {
        build(M4, "", &["model", DIGITS, &flash.to_string(), &ram.to_string()])
    };
    on(flash, ram).unwrap();
    for (outcome, memory, needed) in
        [(on(flash - 1, ram), "flash", flash), (on(flash, ram - 1), "RAM", ram)]
    {
        let sizes = format!("needs {needed} bytes of {memory}, but the board has {}", needed - 1);
        let error = outcome.unwrap_err();
        assert!(error.contains(&sizes), "{error}");
    }
}

#[test]
fn bad_names_and_paths_are_refused_by_name() {
    for (name, model, words) in [
        ("../model", DIGITS, "cannot be named '../model'"),
        ("model", "absent.onnx", "absent.onnx: "),
        ("model", "a\ncargo::warning=b", r"cannot watch the file 'a\ncargo"),
    ] {
        let error = build(M4, "", &[name, model, PLENTY, PLENTY]).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn outside_a_build_script_the_error_points_to_compile() {
    let output = Command::new(env!("CARGO_BIN_EXE_qmote-embedding-tests"))
        .args(["model", DIGITS, PLENTY, PLENTY])
        .env_remove("OUT_DIR")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("use `compile`"), "{output:?}");
}

#[test]
fn the_external_data_of_a_branch_is_watched() {
    let mut branch = Onnx::new();
    branch.vector("w", &[0_f32; 2]).node("z = Add(x, w)").output::<f32>("z");
    let weights = &mut branch.graph.initializer[0];
    let data = file_of(&std::mem::take(&mut weights.raw_data));
    let name = data.file_name().unwrap().to_str().unwrap();
    weights.external_data = vec![Entry { key: "location".into(), value: name.into() }];
    weights.data_location = 1;

    let mut model = Onnx::new();
    model.input::<f32>("x", "2").scalar("flag", true).node("y = If(flag)");
    model.branch("then_branch", &branch).branch("else_branch", &branch).output::<f32>("y");
    let built = build_model(M4, "", file_of(&model.bytes()).to_str().unwrap()).unwrap();
    assert!(built.told_cargo.contains(name), "{built:?}");
}
