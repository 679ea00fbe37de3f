//! `--quantize static`: its samples, its options and its report.

use std::fs::{self, File};

use qmote_cli::array::Array;
use qmote_onnx_builder::Onnx;

use crate::folder::Folder;

const DIGITS: &str = "pack digits_float.onnx -o out.qmote --quantize static --samples";

fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() - 0.5).collect()
}

fn pixels(folder: &Folder) -> Vec<f32> {
    folder.numbers("digits_samples.npy").into_iter().map(|it| it as f32).collect()
}

fn save_archive(folder: &Folder, name: &str, arrays: &[(&str, &[usize], &[f32])]) {
    let mut archive = zip::ZipWriter::new(File::create(folder.path(name)).unwrap());
    for (name, shape, values) in arrays {
        archive
            .start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default())
            .unwrap();
        Array::new(shape.to_vec(), values).encode(&mut archive).unwrap();
    }
    archive.finish().unwrap();
}

fn distance(folder: &Folder, model: &str, samples: &str) -> f64 {
    let report = folder.json(&format!("compare {model} out.qmote --samples {samples}"));
    report["outputs"][0]["distance"].as_f64().unwrap()
}

#[test]
fn a_calibrated_classifier_is_nearer_than_one_with_the_extremes_for_ranges() {
    let folder = Folder::new();
    let report = folder.qmote(&format!("{DIGITS} digits_samples.npy --io int8"));
    assert!(report.contains("on 25 of 200 samples, which were set aside"), "{report}");
    assert!(
        report.contains("the same class for 25 of 25") && !report.contains("Left in"),
        "{report}"
    );
    let ports = folder.json("inspect out.qmote");
    assert_eq!([&ports["inputs"][0]["type"], &ports["outputs"][0]["type"]], ["i8"; 2]);

    let ours = distance(&folder, "digits_float.onnx", "digits_test_pixels.npy");
    fs::copy(folder.path("digits.tflite"), folder.path("out.qmote")).unwrap();
    let plain = distance(&folder, "digits_float.onnx", "digits_test_pixels.npy");
    assert!(ours < plain && ours < 0.01, "{ours} and {plain}");
}

#[test]
fn how_samples_are_saved_changes_nothing() {
    let (folder, mut checksums) = (Folder::new(), Vec::new());
    let pixels = pixels(&folder);
    folder.save("whole.npy", &[200, 1, 64], &pixels);
    save_archive(
        &folder,
        "named.npz",
        &[("labels", &[1], &[0.0]), ("pixels", &[200, 64], &pixels)],
    );
    fs::create_dir_all(folder.path("parts/b")).unwrap();
    folder.save("parts/a.NPY", &[1, 64], &pixels[..64]);
    save_archive(&folder, "parts/b/rest.npz", &[("arr_0", &[199, 64], &pixels[64..])]);
    folder.write("parts/._a.npy", b"what macOS leaves");
    folder.write("parts/notes.txt", b"no sample");
    for samples in ["digits_samples.npy", "whole.npy", "named.npz", "parts"] {
        folder.qmote(&format!("{DIGITS} {samples}"));
        checksums
            .push(crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&folder.read("out.qmote")));
    }
    assert_eq!(checksums, [checksums[0]; 4]);
}

#[test]
fn wrong_samples_name_their_file_and_what_is_needed() {
    let folder = Folder::new();
    let mut pixels = pixels(&folder);
    folder.save("narrow.npy", &[400, 32], &pixels);
    folder.save("none.npy", &[0, 64], &[]);
    Array::new(vec![2, 64], &[0_u8; 128]).write(&folder.path("bytes.npy")).unwrap();
    save_archive(&folder, "other.npz", &[("a", &[1], &[0.0]), ("b", &[1], &[0.0])]);
    folder.write("short.npy", &folder.read("digits_samples.npy")[..1000]);
    pixels[7 * 64] = f32::NAN;
    folder.save("nan.npy", &[200, 64], &pixels);
    fs::create_dir(folder.path("empty")).unwrap();
    for (samples, words) in [
        ("narrow.npy", "needs [samples, 1, 64] or [samples, 64]"),
        ("none.npy", "there are no samples"),
        ("bytes.npy", "it holds u8, but input 'pixels' needs f32"),
        ("other.npz", "needs an array named 'pixels'"),
        ("short.npy", "cut short"),
        ("nan.npy", "sample 7 of 'pixels' holds NaN"),
        ("empty", "no samples in this folder"),
        ("word.wav", "add --audio"),
        ("missing.npy", "os error"),
    ] {
        let error = folder.expect(1, &format!("{DIGITS} {samples}"));
        assert!(error.contains(samples) && error.contains(words), "{error}");
    }
    assert!(!folder.path("out.qmote").exists());
}

#[test]
fn options_that_do_not_fit_together_are_refused() {
    let folder = Folder::new();
    for (options, words) in [
        ("digits_float.onnx --quantize static", "add --samples"),
        ("digits_float.onnx --samples digits_samples.npy", "--samples is for --quantize static"),
        ("digits_float.onnx --quantize int8 --io int8", "--io is for"),
        ("digits.onnx --quantize static --samples digits_samples.npy", "nothing to calibrate"),
    ] {
        let error = folder.expect(1, &format!("pack {options} -o out.qmote"));
        assert!(error.contains(words), "{error}");
    }
    for (options, words) in [
        ("--max-error -1", "such as 0.01"),
        ("--keep-float nothing", "names no layer"),
        ("--io int8 --max-error 0.00001", "the best possible is"),
    ] {
        let error = folder.expect(1, &format!("{DIGITS} digits_samples.npy {options}"));
        assert!(error.contains(words), "{error}");
    }
    let over =
        "pack digits_float.onnx --quantize static --samples digit_3.npy -o digit_3.npy --force";
    assert!(folder.expect(1, over).contains("holds the model's weights or samples"));
}

/// Four layers, of which the second reads small differences beside a large offset.
fn with_a_delicate_tensor(folder: &Folder) {
    let mut model = Onnx::new();
    model.input::<f32>("x", "n,8").output::<f32>("y");
    for (seed, name) in (1..).zip(["a", "b", "c", "d"]) {
        model.constant(name, &[8, 8], &noise(seed, 64));
    }
    let offsets = [100_f32, -100.0].repeat(4);
    let weights = noise(2, 64);
    let undone = (0..8)
        .map(|column| -(0..8).map(|row| offsets[row] * weights[8 * row + column]).sum::<f32>());
    model.vector("offsets", &offsets).vector("undone", &Vec::from_iter(undone));
    model.nodes("p = Gemm(x, a, offsets)\n q = Gemm(p, b, undone)\n r = Relu(q)\n s = MatMul(r, c)\n t = Tanh(s)\n y = MatMul(t, d)");
    folder.write("model.onnx", &model.bytes());
    folder.save("samples.npy", &[256, 8], &noise(5, 2048));
    folder.save("others.npy", &[64, 8], &noise(6, 512));
}

#[test]
fn max_error_raises_only_the_layers_that_need_it() {
    let folder = Folder::new();
    with_a_delicate_tensor(&folder);
    let pack = "pack model.onnx -o out.qmote --quantize static --samples samples.npy";
    folder.qmote(pack);
    assert!(distance(&folder, "model.onnx", "others.npy") > 0.3);
    let layers = folder.json("compare model.onnx out.qmote --samples others.npy");
    assert!(layers["worst"] == "p" || layers["worst"] == "q", "{layers}");

    let report = folder.qmote(&format!("{pack} --max-error 0.06"));
    let raised = Vec::from_iter(report.lines().filter(|line| line.starts_with("Raised")));
    assert_eq!(raised, ["p", "q"].map(|it| format!("Raised to 16 bits: '{it}', 25% of the MACs")));
    assert!(distance(&folder, "model.onnx", "others.npy") < 0.08);

    let report = folder.qmote(&format!("{pack} --max-error 0.001"));
    assert!(report.contains("Raised to float"), "{report}");
    assert!(distance(&folder, "model.onnx", "others.npy") < 0.002);
}

#[test]
fn a_model_with_a_front_end_is_calibrated_on_sounds() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1,400").output::<f32>("y").constant("w", &[400, 3], &noise(0, 1200));
    folder.write("model.onnx", &model.node("y = MatMul(x, w)").bytes());
    let mut results = Vec::new();
    for options in ["", " --quantize static --samples word.wav"] {
        folder.qmote(&format!("run model.onnx word.wav -o out --audio mfcc{options}"));
        results.push(folder.numbers("out/output_0.npy"));
    }
    let squares = |values: &mut dyn Iterator<Item = f64>| values.map(|it| it * it).sum::<f64>();
    let differences = squares(&mut results[0].iter().zip(&results[1]).map(|(a, b)| a - b));
    let share = (differences / squares(&mut results[0].iter().copied())).sqrt();
    assert!(share > 0.0 && share < 0.05, "{share}");
}

#[test]
fn state_that_feeds_on_itself_is_measured_as_it_grows() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model
        .input::<f32>("x", "1,8")
        .input::<f32>("old", "1,8")
        .output::<f32>("y")
        .output::<f32>("new");
    model.constant("w", &[8, 8], &noise(0, 64)).scalar("decay", 0.8_f32);
    model.nodes("a = MatMul(x, w)\n b = Mul(old, decay)\n new = Add(a, b)\n y = MatMul(new, w)");
    folder.write("model.onnx", &model.bytes());
    folder.save("steps.npy", &[16, 20, 8], &noise(1, 2560));
    folder.qmote(
        "pack model.onnx -o out.qmote --state new=old --quantize static --samples steps.npy",
    );
    folder.qmote("pack model.onnx -o float.qmote --state new=old");
    assert!(distance(&folder, "float.qmote", "steps.npy") < 0.05);
}

#[test]
fn channels_are_not_equalized_through_a_clamp_with_unlike_bounds() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    let uneven = Vec::from_iter(noise(0, 64).iter().zip([4.0, 0.4].repeat(32)).map(|(a, b)| a * b));
    let undoing =
        Vec::from_iter((0..).zip(noise(1, 64)).map(|(at, it)| it * [0.25, 1.0][at / 8 % 2]));
    model.input::<f32>("x", "1,8").output::<f32>("y").scalar("low", -0.1_f32);
    model.constant("a", &[8, 8], &uneven).constant("b", &[8, 8], &undoing);
    folder.write(
        "model.onnx",
        &model.nodes("p = MatMul(x, a)\n q = Clip(p, low)\n y = MatMul(q, b)").bytes(),
    );
    folder.save("samples.npy", &[256, 8], &noise(2, 2048));
    folder.qmote("pack model.onnx -o out.qmote --quantize static --samples samples.npy");
    assert!(distance(&folder, "model.onnx", "samples.npy") < 0.05);
}

/// Channels from 1/8 to 32 in size meet `function` of `p`, then a depthwise layer that evens them out.
/// The result is squeezed and excited, by a gate that evens out the channels of a second tensor.
fn with_uneven_channels(folder: &Folder, function: &str) {
    const CHANNELS: usize = 36;
    let size = |channel: usize| f32::from(1_u16 << (channel % 9)) / 8.0;
    let scaled = |seed, depth: usize, factor: &dyn Fn(usize) -> f32| {
        let weights = noise(seed, CHANNELS * depth).into_iter().enumerate();
        Vec::from_iter(weights.map(|(at, weight)| weight * factor(at / depth)))
    };
    let closing = Vec::from_iter((0..CHANNELS).map(|it| -(8.0 * size(it + 4)).ln()));
    let mut model = Onnx::new();
    model.input::<f32>("x", "1,4,17,17").output::<f32>("y");
    model.constant("a", &[CHANNELS, 4, 1, 1], &scaled(0, 4, &|it| 4.0 * size(it)));
    model.constant("b", &[CHANNELS, 1, 3, 3], &scaled(1, 9, &|it| size(it + 4) / size(it)));
    model.constant("c", &[CHANNELS, CHANNELS, 1, 1], &scaled(2, CHANNELS, &|_| 0.1));
    model.constant("d", &[2, CHANNELS, 1, 1], &noise(3, 2 * CHANNELS)).vector("closing", &closing);
    model.node("p = Conv(x, a)").nodes(function);
    model
        .node("r = Conv(q, b)")
        .int("group", CHANNELS as i64)
        .ints("pads", &[1; 4])
        .ints("strides", &[2; 2]);
    model.nodes("s = HardSwish(r)\n m = GlobalAveragePool(s)\n e = Conv(m, c, closing)");
    model.nodes("g = Sigmoid(e)\n t = Mul(s, g)\n y = Conv(t, d)");
    folder.write("model.onnx", &model.bytes());
    folder.save("samples.npy", &[64, 4, 17, 17], &noise(4, 64 * 4 * 289));
    folder.save("others.npy", &[16, 4, 17, 17], &noise(5, 16 * 4 * 289));
}

#[test]
fn uneven_channels_keep_their_steps_through_functions_and_gates() {
    let pack = "pack model.onnx -o out.qmote --quantize static --samples samples.npy";
    for function in ["q = HardSwish(p)", "h = Sigmoid(p)\n q = Mul(p, h)"] {
        let folder = Folder::new();
        with_uneven_channels(&folder, function);
        // The tables serve 8 bits alone, so other precisions must come to the same without them.
        for (options, most) in [
            ("", 0.05),
            (" --keep-float p", 0.05),
            (" --keep-float r --keep-float e", 0.05),
            (" --max-error 0.015", 0.02),
        ] {
            folder.qmote(&format!("{pack}{options}"));
            let report = folder.json("compare model.onnx out.qmote --samples others.npy");
            let distance = report["outputs"][0]["distance"].as_f64().unwrap();
            assert!(distance < most, "{function}{options}: {distance}");
            let is_near = |layer: &serde_json::Value| layer["distance"].as_f64() < Some(0.1);
            assert!(report["layers"].as_array().unwrap().iter().all(is_near), "{report}");
        }
    }
}

#[test]
fn tables_by_channel_give_the_same_in_bands() {
    let (folder, mut results) = (Folder::new(), Vec::new());
    with_uneven_channels(&folder, "q = HardSwish(p)");
    folder.save("one.npy", &[1, 4, 17, 17], &noise(6, 4 * 289));
    for options in ["", " --target cortex-m4 --ram 10000"] {
        folder.qmote(&format!(
            "pack model.onnx -o out.qmote --quantize static --samples samples.npy{options}"
        ));
        let listing = folder.qmote("inspect out.qmote");
        assert_eq!(listing.contains("ChannelTable ×"), !options.is_empty(), "{listing}");
        folder.qmote("run out.qmote one.npy -o out");
        results.push(folder.numbers("out/output_0.npy"));
    }
    assert_eq!(results[0], results[1]);
}

#[test]
fn floats_between_integer_ports_are_named() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model
        .input::<f32>("x", "1,8")
        .output::<f32>("y")
        .constant("w", &[8, 8], &noise(0, 64))
        .vector("gain", &[2_f32; 8]);
    folder.write(
        "model.onnx",
        &model
            .nodes("p = MatMul(x, w)\n q = LayerNormalization(p, gain)\n y = MatMul(q, w)")
            .bytes(),
    );
    folder.save("samples.npy", &[8, 8], &noise(2, 64));
    let report = folder
        .qmote("pack model.onnx -o out.qmote --quantize static --samples samples.npy --io int8");
    assert!(
        report.contains("Left in float: 'q'") && report.contains("link float code"),
        "{report}"
    );
}
