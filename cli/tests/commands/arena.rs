//! `--ram`, `inspect --memory`, and what a C header says of memory and tensors.

use qmote_onnx_builder::Onnx;

use crate::folder::Folder;

const HOSTILE: &str = "<script>&\u{1b}[2J";

/// It has `wide.onnx`, in which a tensor of 32 KB lies between two of 1 KB.
fn folder() -> Folder {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "128,2").constant("up", &[2, 64], &[0.5_f32; 128]);
    model.constant("down", &[64, 2], &[0.25_f32; 128]).node(&format!("{HOSTILE} = MatMul(x, up)"));
    model.node(&format!("y = MatMul({HOSTILE}, down)")).output::<f32>("y");
    folder.write("wide.onnx", &model.bytes());
    folder.save("x.npy", &[128, 2], &Vec::from_iter((0..256_u16).map(f32::from)));
    folder
}

#[test]
fn a_budget_changes_the_arena_and_no_value() {
    let folder = folder();
    folder.qmote("run wide.onnx x.npy -o whole");
    folder.qmote("run wide.onnx x.npy -o banded --ram 8000");
    assert_eq!(folder.read("whole/output_0.npy"), folder.read("banded/output_0.npy"));

    let [whole, banded] =
        ["", " --ram 8000"].map(|it| folder.json(&format!("inspect wide.onnx{it}")));
    assert!(
        banded["arena_bytes"].as_u64() <= Some(8000) && whole["arena_bytes"].as_u64() > Some(32768)
    );
    assert_eq!(
        [&whole["macs"], &whole["weight_bytes"]],
        [&banded["macs"], &banded["weight_bytes"]]
    );
    assert!(banded["operators"][0]["instructions"].as_u64() > Some(4));
    assert!(folder.expect(1, "inspect wide.onnx --ram 1000").contains("the least possible is"));
}

#[test]
fn the_peak_is_the_sum_of_its_tensors_and_of_the_buffers_in_use() {
    let report = folder().json("inspect wide.onnx");
    let (memory, number) = (&report["memory"], |it: &serde_json::Value| it.as_u64().unwrap());
    let (peak, reserved) = (&memory["peak"], number(&memory["reserved_bytes"]));
    assert_eq!(number(&peak["bytes"]), reserved + 32768 + 1024);
    assert_eq!([&peak["tensors"][0]["name"], &peak["tensors"][1]["name"]], [HOSTILE, "x"]);
    for (at, instruction) in (0..).zip(memory["instructions"].as_array().unwrap()) {
        let buffers = memory["buffers"].as_array().unwrap().iter();
        let in_use =
            buffers.filter(|it| (number(&it["first"])..=number(&it["last"])).contains(&at));
        assert_eq!(
            reserved + in_use.map(|it| number(&it["bytes"])).sum::<u64>(),
            number(&instruction["bytes"])
        );
    }
}

#[test]
fn a_chart_keeps_names_as_text_and_replaces_only_a_chart() {
    let folder = folder();
    for _ in 0..2 {
        assert!(!folder.qmote("inspect wide.onnx --memory --svg chart.svg").contains('\u{1b}'));
    }
    let chart = String::from_utf8(folder.read("chart.svg")).unwrap();
    assert!(
        chart.contains("&lt;script&gt;&amp;")
            && !chart.contains("<script")
            && !chart.contains('\u{1b}')
    );

    folder.write("mine.svg", b"<svg/>");
    assert!(folder.expect(1, "inspect wide.onnx --svg mine.svg").contains("--force"));
    assert_eq!(folder.read("mine.svg"), b"<svg/>");
    folder.qmote("inspect wide.onnx --svg mine.svg --force");
    assert_eq!(folder.read("mine.svg"), chart.as_bytes());
    assert!(folder.expect(1, "inspect wide.onnx --svg wide.onnx --force").contains("of the model"));
}

#[test]
fn a_header_has_the_stack_and_each_shape_scale_and_zero_point() {
    let folder = Folder::new();
    folder.qmote("pack digits.tflite --emit c -o digits.h");
    let (header, report) =
        (String::from_utf8(folder.read("digits.h")).unwrap(), folder.json("inspect digits.tflite"));
    let value = |name: &str| {
        let found =
            header.lines().find_map(|it| it.strip_prefix(&format!("#define DIGITS_{name} ")));
        found.unwrap().trim_matches(['(', ')', 'f'])
    };
    assert_eq!(value("STACK_BYTES"), report["stack_bytes"].to_string());
    assert_eq!(
        ["RANK", "SHAPE", "DIM_1"].map(|it| value(&format!("OUTPUT_0_{it}"))),
        ["2", "{1, 10}", "10"]
    );
    assert_eq!(value("INPUT_0_ZERO_POINT"), report["inputs"][0]["zero_point"].to_string());
    assert_eq!(
        value("INPUT_0_SCALE").parse(),
        Ok(report["inputs"][0]["scale"].as_f64().unwrap() as f32)
    );
}
