//! The `qmote` command, as a user runs it. `INSTA_UPDATE=always` rewrites the snapshots.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use insta::assert_snapshot;
use qmote_cli::array::Array;
use qmote_onnx_builder::Onnx;
use qmote_onnx_builder::proto::Entry;
use serde_json::Value;
use tempfile::TempDir;

/// A folder to work in, with a copy of the samples and `adder.onnx`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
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

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn save(&self, name: &str, shape: &[usize], values: &[f32]) {
        Array::new(shape.into(), values).write(&self.path(name)).unwrap();
    }

    fn numbers(&self, name: &str) -> Vec<f64> {
        Array::read(&self.path(name)).unwrap().numbers()
    }

    /// What the command prints: to standard output if `status` is 0, and else to standard error.
    #[track_caller]
    fn expect(&self, status: i32, line: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_qmote"));
        let done = command.args(line.split(' ')).current_dir(&self.0).output().unwrap();
        let [out, errors] = [done.stdout, done.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(done.status.code(), Some(status), "{errors}");
        let (spoken, silent) = if status == 0 { (out, errors) } else { (errors, out) };
        assert_eq!(silent, "");
        spoken
    }

    #[track_caller]
    fn qmote(&self, line: &str) -> String {
        self.expect(0, line)
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.qmote(&format!("{line} --json"))).unwrap()
    }
}

#[test]
fn what_each_command_prints() {
    let folder = Folder::new();
    let lines = [
        "pack digits.onnx -o digits.qmote",
        "run digits.qmote digit_7.npy",
        "inspect digits.qmote",
        "inspect digits.tflite",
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
    let flags = ["pack", "run", "inspect", "bench", "compare", "kernels"].map(|command| {
        let help = folder.qmote(&format!("{command} -h"));
        let flags = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let flags = flags.filter_map(|line| line.split("  ").next());
        format!("{command}\n  {}", Vec::from_iter(flags).join("\n  "))
    });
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
    folder.qmote("pack adder.onnx -o adder.qmote --dim n=..2");
    let mut changed = fs::read(folder.path("adder.qmote")).unwrap();
    changed[12] ^= 1;
    folder.write("changed.qmote", &changed);
    let lines = [
        "run digits.onnx",
        "run digits.onnx short.npy",
        "run digits.onnx steps.npy",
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
fn floats_for_an_input_of_codes_are_to_be_quantized() {
    let message = Folder::new().expect(1, "run digits.tflite digit_3.npy");
    assert!(message.contains("scale 0.0039") && message.contains("zero point -128"), "{message}");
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
fn a_failed_pack_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    folder.write("out.qmote", b"precious");
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let before = files();
    folder.expect(1, "pack adder.onnx -o out.qmote");
    assert_eq!(
        (fs::read(folder.path("out.qmote")).unwrap(), files()),
        (b"precious".into(), before)
    );
}

#[test]
fn pack_does_not_write_over_external_data() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1").vector("w", &[1_f32]).node("y = Add(x, w)").output::<f32>("y");
    let weights = &mut model.graph.initializer[0];
    folder.write("w.bin", &std::mem::take(&mut weights.raw_data));
    weights.external_data = vec![Entry { key: "location".into(), value: "w.bin".into() }];
    weights.data_location = 1;
    folder.write("apart.onnx", &model.bytes());
    assert!(folder.expect(1, "pack apart.onnx -o w.bin").contains("weights"));
    assert_eq!(fs::read(folder.path("w.bin")).unwrap(), 1_f32.to_le_bytes());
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
    assert_eq!(bench["profile"][2]["operator"], "Dense+Clip");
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
fn a_model_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    fs::File::create(folder.path("huge.onnx")).unwrap().set_len((2 << 30) + 1).unwrap();
    assert!(folder.expect(1, "inspect huge.onnx").contains("2 GiB, the limit"));
}

#[test]
fn a_run_out_of_proportion_to_its_file_is_refused_but_can_be_packed() {
    let folder = Folder::new();
    folder.save("x.npy", &[1, 1, 1, 1], &[1.0]);
    let save = |name: &str, input: &str, build: &dyn Fn(&mut Onnx)| {
        let mut model = Onnx::new();
        build(model.input::<f32>("x", input));
        folder.write(name, &model.output::<f32>("y").bytes());
    };
    let grow = |model: &mut Onnx, side: i64| {
        model.vector("shape", &[1, 1, side, side]).node("grown = Expand(x, shape)");
    };
    save("input.onnx", "134217728,1", &|model| _ = model.node("y = Softmax(x)"));
    save("bytes.onnx", "1,1,1,1", &|model| {
        grow(model, 12_000);
        model.node("y = Sin(grown)");
    });
    save("product.onnx", "1,1,1,1", &|model| {
        grow(model, 2000);
        model.node("y = MatMul(grown, grown)");
    });
    save("pool.onnx", "1,1,1,1", &|model| {
        grow(model, 1000);
        model.node("y = MaxPool(grown)").ints("kernel_shape", &[500, 500]);
    });
    for line in [
        "bench input.onnx",
        "bench bytes.onnx",
        "run bytes.onnx x.npy",
        "run product.onnx x.npy",
        "compare pool.onnx pool.onnx x.npy",
    ] {
        let message = folder.expect(1, line);
        assert!(message.contains("is the limit") && message.contains("pack it"), "{message}");
    }
    folder.qmote("inspect pool.onnx");
    folder.qmote("pack pool.onnx -o pool.qmote");
}

#[test]
fn a_size_that_the_user_chose_raises_the_limit_of_work_and_a_packed_file_has_none() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "20000000").node("y = Neg(x)");
    folder.write("long.onnx", &model.output::<f32>("y").bytes());
    assert!(folder.expect(1, "bench long.onnx --iterations 1").contains("is the limit"));
    folder.qmote("bench long.onnx --iterations 1 --shape x=20000000");
    folder.qmote("pack long.onnx -o long.qmote");
    folder.qmote("bench long.qmote --iterations 1");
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
