//! The `qmote` command, as a user runs it. `INSTA_UPDATE=always` rewrites the snapshots.

mod arena;
mod audio;
mod calibrate;
mod compare;
mod folder;
mod guards;
#[cfg(target_os = "linux")]
mod memory;
mod outputs;
#[cfg(unix)]
mod targets;

use std::collections::BTreeSet;
use std::fs;

use insta::assert_snapshot;
use qmote_cli::array::Array;
use qmote_onnx_builder::Onnx;
use serde_json::Value;

use self::folder::Folder;

#[test]
fn what_each_command_prints() {
    let folder = Folder::new();
    let lines = [
        "pack digits.onnx -o digits.qmote",
        "run digits.qmote digit_7.npy",
        "inspect digits.qmote",
        "inspect digits.tflite",
        "inspect digits.tflite --memory",
        "run digits.tflite pixels=digit_3_int8.npy",
        "pack digits_float.onnx -o mixed.qmote --quantize int8 --keep-float hidden",
        "compare digits_float.onnx digits_float.onnx digit_3.npy --quantize int8",
    ];
    assert_snapshot!(
        lines.map(|line| format!("$ qmote {line}\n{}", folder.qmote(line))).join("\n")
    );
}

#[test]
fn the_flags_that_scripts_rely_on() {
    let folder = Folder::new();
    let flags =
        ["pack", "run", "inspect", "bench", "compare", "kernels", "board", "sdk", "self-test"].map(
            |command| {
                let help = folder.qmote(&format!("{command} -h"));
                let flags = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
                let flags = flags.filter_map(|line| line.split("  ").next());
                format!("{command}\n  {}", Vec::from_iter(flags).join("\n  "))
            },
        );
    assert_snapshot!(flags.join("\n"));
}

#[test]
fn what_each_mistake_prints() {
    let folder = Folder::new();
    folder.save("short.npy", &[1, 63], &[0.0; 63]);
    folder.save("nan.npy", &[1, 64], &[f32::NAN; 64]);
    folder.save("rows.npy", &[3, 3], &[0.0; 9]);
    folder.save("steps.npy", &[2, 1, 64], &[0.0; 128]);
    folder.write("cut.npy", &fs::read(folder.path("digit_3.npy")).unwrap()[..200]);
    let header = "{'descr':'<f4','fortran_order':False,'shape':(1099511627776,1099511627776)}\n";
    let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()];
    folder.write("vast.npy", &start.concat());
    folder.qmote("pack digits.onnx -o digits.qmote");
    folder.qmote("pack adder.onnx -o adder.qmote --dim n=..2");
    let mut changed = fs::read(folder.path("adder.qmote")).unwrap();
    changed[12] ^= 1;
    folder.write("changed.qmote", &changed);
    let lines = [
        "run digits.onnx",
        "run digits.onnx short.npy",
        "run digits.onnx steps.npy",
        "run digits.qmote steps.npy",
        "run digits.onnx digit_3.npy --steps",
        "run digits.onnx nan.npy",
        "run digits.onnx cut.npy",
        "run digits.onnx vast.npy",
        "run digits.onnx digit_3_int8.npy",
        "run digits.onnx digit_3.npy digit_7.npy",
        "run digits.onnx digits.onnx",
        "run digits.onnx digits_test_labels.npy",
        "run digits.onnx image=digit_3.npy",
        "run digit_3.npy digit_3.npy",
        "run adder.qmote rows.npy rows.npy",
        "run changed.qmote rows.npy rows.npy",
        "pack adder.onnx -o out.qmote",
        "pack adder.qmote -o out.qmote --dim n=1",
        "pack digits.onnx -o digits.onnx",
        "pack digits.onnx -o digits.h",
    ];
    let printed = lines.map(|line| format!("$ qmote {line}\n{}", folder.expect(1, line)));
    assert_snapshot!(printed.join("\n"));
}

#[test]
fn an_array_of_another_type_for_an_input_of_codes_is_to_be_quantized() {
    let folder = Folder::new();
    Array::new(vec![1, 64], &[200_u8; 64]).write(&folder.path("pixels.npy")).unwrap();
    for file in ["digit_3.npy", "pixels.npy"] {
        let message = folder.expect(1, &format!("run digits.tflite {file}"));
        let names_codes = message.contains("scale 0.0039") && message.contains("zero point -128");
        assert!(names_codes && !message.contains("astype"), "{message}");
    }
}

#[test]
fn only_a_tflite_file_takes_a_signature() {
    let folder = Folder::new();
    folder.qmote("pack digits.tflite -o digits.qmote");
    for (line, words) in [
        ("inspect digits.onnx", "only a TFLite file"),
        ("inspect digits.qmote", "already packed"),
        ("compare digits.qmote digits.qmote digit_3_int8.npy", "already packed"),
    ] {
        assert!(folder.expect(1, &format!("{line} --signature serving_default")).contains(words));
    }
}

#[test]
fn bad_usage_has_its_own_status() {
    let folder = Folder::new();
    for line in ["fly", "pack digits.onnx", "inspect digits.onnx --dim n=x", "run a --threads 0"] {
        assert!(folder.expect(2, line).starts_with("error: "));
    }
}

#[test]
fn accuracy_of_the_samples_is_as_stated() {
    let folder = Folder::new();
    for (model, right) in [("digits.onnx", 349), ("digits_float.onnx", 350)] {
        folder.qmote(&format!("run {model} digits_test_pixels.npy --steps -o out"));
        let (scores, labels) =
            (folder.numbers("out/output_0.npy"), folder.numbers("digits_test_labels.npy"));
        let is_right = |(scores, label): &(&[f64], f64)| {
            scores.iter().all(|&score| score <= scores[*label as usize])
        };
        assert_eq!(scores.chunks(10).zip(labels).filter(is_right).count(), right, "{model}");
    }
}

#[test]
fn every_listed_kernel_set_runs_and_others_are_refused_with_the_list() {
    let folder = Folder::new();
    let (sets, run) = (folder.qmote("kernels"), "run digits.onnx digit_3.npy");
    assert!(sets.ends_with("portable\n"));
    for set in sets.lines() {
        assert_eq!(folder.qmote(&format!("{run} --kernels {set}")), folder.qmote(run));
    }
    let list = Vec::from_iter(sets.lines()).join(", ");
    assert!(folder.expect(1, &format!("{run} --kernels helium")).contains(&list));
}

#[test]
fn every_form_of_a_npy_file_means_the_same() {
    let folder = Folder::new();
    folder.save("zero.npy", &[2, 3], &[0.0; 6]);
    let (by_rows, by_columns) = ([1_f32, 2., 3., 4., 5., 6.], [1_f32, 4., 2., 5., 3., 6.]);
    for (kind, fortran, data) in [
        ("<f4", "True", by_columns.map(f32::to_le_bytes).concat()),
        (">f4", "False", by_rows.map(f32::to_be_bytes).concat()),
        (">f8", "True", by_columns.map(|value| f64::from(value).to_be_bytes()).concat()),
    ] {
        let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': (2, 3)}}");
        let header = format!("{header:117}\n");
        folder.write("x.npy", &[b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &data].concat());
        folder.qmote("run adder.onnx total=zero.npy x=x.npy -o out");
        assert_eq!(folder.numbers("out/output_0.npy"), by_rows.map(f64::from), "{kind}");
    }
}

#[test]
fn state_carries_over_the_steps() {
    let folder = Folder::new();
    folder.save("x.npy", &[3, 1, 3], &[1., 1., 1., 10., 10., 10., 100., 100., 100.]);
    folder.qmote("run adder.onnx x.npy --state next=total --steps -o out");
    assert_eq!(folder.numbers("out/output_0.npy"), [1., 1., 1., 9., 9., 9., 89., 89., 89.]);
    assert!(!folder.path("out/output_1.npy").exists());
}

#[test]
fn json_has_the_keys_that_scripts_rely_on() {
    let folder = Folder::new();
    let (quantized, float) =
        (folder.json("inspect digits.onnx"), folder.json("inspect digits_float.onnx"));
    let macs = 64 * 32 + 32 * 10;
    assert_eq!(
        [&quantized["macs"], &quantized["float_macs"], &float["float_macs"]],
        [macs, 0, macs]
    );
    assert!(quantized["arena_bytes"].as_u64().unwrap() >= 64 * 4);

    let bench = folder.json("bench digits.onnx --iterations 7 --kernels portable --profile");
    assert_eq!((&bench["iterations"], &bench["kernels"]), (&7.into(), &"portable".into()));
    assert!(bench["min_ns"].as_u64().unwrap() <= bench["median_ns"].as_u64().unwrap());
    assert_eq!(bench["profile"][2]["operator"], "DynamicGemm+Clip");
}

/// The path of each value in `json` that is no list and no object.
fn keys(json: &Value, path: &str) -> BTreeSet<String> {
    match json {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| keys(it, &format!("{path}.{key}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|it| keys(it, &format!("{path}[]"))).collect(),
        _ => [path.into()].into(),
    }
}

#[test]
fn every_key_of_the_json() {
    let folder = Folder::new();
    folder.qmote("pack digits_float.onnx -o mixed.qmote --quantize int8 --keep-float hidden");
    let lines = [
        "inspect mixed.qmote",
        "inspect adder.onnx --dim n=..2",
        "bench mixed.qmote --iterations 1 --profile",
        "compare digits_float.onnx mixed.qmote digit_3.npy",
    ];
    let of_line = |line: &str| keys(&folder.json(line), line.split(' ').next().unwrap());
    let all: BTreeSet<_> = lines.into_iter().flat_map(of_line).collect();
    assert_snapshot!(Vec::from_iter(all).join("\n"));
}

#[test]
fn a_very_long_name_is_cut_short_in_a_table_and_whole_in_json() {
    let (folder, name, mut model) = (Folder::new(), "é".repeat(5000), Onnx::new());
    model.input::<f32>("x", "1").nodes(&format!("{name} = Neg(x)\n y = Sin({name})"));
    folder.write("long.onnx", &model.output::<f32>("y").bytes());
    assert_eq!(folder.qmote("inspect long.onnx").matches('é').count(), 1000);
    assert_eq!(folder.json("inspect long.onnx")["operators"][0]["node"], name);
}

#[test]
fn a_name_from_a_model_cannot_steer_the_terminal() {
    let (folder, name, mut model) = (Folder::new(), "y\u{1b}[2J\"", Onnx::new());
    model.input::<f32>("x", "1,64").node(&format!("{name} = Neg(x)")).output::<f32>(name);
    folder.write("odd.onnx", &model.bytes());
    for line in ["inspect odd.onnx", "run odd.onnx digit_3.npy", "bench odd.onnx --profile"] {
        let printed = folder.qmote(line);
        assert!(printed.contains("[2J") && !printed.contains('\u{1b}'), "{printed:?}");
    }
    assert_eq!(folder.json("inspect odd.onnx")["outputs"][0]["name"], name);
}

#[test]
fn a_state_that_feeds_another_is_updated() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1").input::<f32>("a", "1").input::<f32>("b", "1");
    model.nodes("y = Add(a, b)\n a2 = Identity(x)\n b2 = Identity(a)");
    folder.write(
        "delay.onnx",
        &model.output::<f32>("y").output::<f32>("a2").output::<f32>("b2").bytes(),
    );
    folder.save("x.npy", &[5, 1], &[1.0, 2.0, 3.0, 4.0, 5.0]);
    folder.qmote("run delay.onnx x.npy --state a2=a --state b2=b --steps -o out");
    assert_eq!(folder.numbers("out/output_0.npy"), [0.0, 1.0, 3.0, 5.0, 7.0]);
}
