//! `qmote compare` tells the error that a layer makes from the one that it is given.

use qmote_onnx_builder::Onnx;
use serde_json::Value;

use crate::folder::Folder;

const QUANTIZED: &str = "compare model.onnx model.onnx x.npy --quantize int8";

fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() - 0.5).collect()
}

/// A model from `x` to `y` with these weights, and a folder with its input.
fn start(shape: &[usize], weights: &[(&str, &[usize])]) -> (Folder, Onnx) {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    folder.save("x.npy", shape, &noise(0, shape.iter().product()));
    let sizes = Vec::from_iter(shape.iter().skip(1).map(usize::to_string)).join(",");
    model.input::<f32>("x", &format!("n,{sizes}")).output::<f32>("y");
    for (seed, (name, shape)) in (1..).zip(weights) {
        model.constant(name, shape, &noise(seed, shape.iter().product()));
    }
    (folder, model)
}

fn layers(folder: &Folder, line: &str) -> Vec<Value> {
    let report = folder.json(line);
    assert_eq!(report["unmatched"], Value::Array(Vec::new()), "{line}");
    report["layers"].as_array().unwrap().clone()
}

/// Quantizes each of `nodes` alone. Then only it has an error of its own, and that is the one
/// that it has when all are quantized. Its effect is then the whole distance of the output.
#[track_caller]
fn assert_each_has_its_own_error(folder: &Folder, model: &Onnx, nodes: &[&str], options: &str) {
    folder.write("model.onnx", &model.bytes());
    let line = format!("{QUANTIZED}{options}");
    let all = layers(folder, &line);
    for node in nodes {
        let others = nodes.iter().filter(|other| other != &node);
        let line = others.fold(line.clone(), |line, other| line + " --keep-float " + other);
        let alone = layers(folder, &line);
        let own = |layers: &[Value]| {
            let parts = layers.iter().filter(|layer| layer["node"] == *node);
            Vec::from_iter(parts.map(|layer| layer["own_distance"].as_f64().unwrap()))
        };
        for layer in &alone {
            let error = layer["own_distance"].as_f64().unwrap();
            assert!(error < 0.05 && (error > 0.0) == (layer["node"] == *node), "{node}: {layer}");
        }
        assert!(!own(&alone).is_empty(), "{node}");
        assert!(own(&all).is_empty() || own(&all) == own(&alone), "{node}");

        let report = folder.json(&line);
        assert_eq!(report["worst"], *node);
        let distance = report["outputs"][0]["distance"].as_f64().unwrap();
        // A recurrent layer rounds otherwise when the product before it has an error too.
        let is_recurrent = alone
            .iter()
            .any(|it| it["operator"] == "DynamicLstm" || it["operator"] == "DynamicGru");
        let tolerance = if is_recurrent { 0.3 } else { 1e-3 };
        for layer in alone.iter().chain(&all).filter(|layer| layer["node"] == *node) {
            let effect = layer["effect"].as_f64().unwrap();
            assert!((effect / distance - 1.0).abs() < tolerance, "{distance}: {layer}");
        }
    }
}

#[test]
fn the_layer_that_makes_an_error_is_named_and_not_the_one_that_amplifies_it() {
    // The second layer takes the difference of two columns that are nearly the same.
    let (folder, mut model) = start(&[8, 32], &[]);
    let twins = noise(1, 32).into_iter().zip(noise(2, 32)).flat_map(|(a, b)| [a, a + b / 20.0]);
    model.constant("w1", &[32, 2], &Vec::from_iter(twins)).constant("w2", &[2, 1], &[1_f32, -1.0]);
    model.nodes("first = MatMul(x, w1)\n y = MatMul(first, w2)");
    folder.write("model.onnx", &model.bytes());
    let line = format!("{QUANTIZED} --keep-float y");
    assert!(folder.qmote(&line).ends_with("made by 'first'.\n"));
    let [first, second] = &layers(&folder, &line)[..] else { panic!() };
    assert!(second["distance"].as_f64().unwrap() > 5.0 * first["distance"].as_f64().unwrap());
    assert_eq!(first["own_distance"], first["distance"]);
    assert_eq!(second["own_distance"], 0.0);
}

#[test]
fn a_small_error_that_reaches_the_outputs_matters_more_than_a_large_one_that_does_not() {
    let (folder, mut model) = start(&[8, 32], &[("a", &[32, 2])]);
    // One large weight makes the steps of the others coarse, and meets only zeros.
    let mut coarse = noise(5, 64);
    coarse[..2].fill(30.0);
    let mask = Vec::from_iter((0..32).map(|at| f32::from(at > 0)));
    model.constant("b", &[32, 2], &coarse).vector("mask", &mask).scalar("little", 1e-4_f32);
    model.nodes(
        "fine = MatMul(x, a)\n masked = Mul(x, mask)\n rough = MatMul(masked, b)
         bent = Tanh(rough)\n faint = Mul(bent, little)\n y = Sub(fine, faint)",
    );
    folder.write("model.onnx", &model.bytes());
    let [fine, rough] = &layers(&folder, QUANTIZED)[..] else { panic!() };
    assert!(rough["own_distance"].as_f64().unwrap() > 5.0 * fine["own_distance"].as_f64().unwrap());
    assert_eq!(folder.json(QUANTIZED)["worst"], "fine");
}

#[test]
fn branches_and_residuals() {
    let square: &[usize] = &[8, 8];
    let (folder, mut model) = start(&[3, 8], &["a", "b", "c", "d"].map(|name| (name, square)));
    model.nodes(
        "stem = MatMul(x, a)\n left = MatMul(stem, b)\n right = MatMul(stem, c)
         active = Tanh(left)\n both = Add(active, right)\n sum = Add(both, stem)
         y = MatMul(sum, d)",
    );
    for options in ["", " --dim n=..7"] {
        assert_each_has_its_own_error(&folder, &model, &["stem", "left", "right", "y"], options);
    }
}

#[test]
fn convolutions_with_groups() {
    let weights: [(_, &[_]); 3] =
        [("a", &[8, 3, 3, 3]), ("b", &[8, 4, 3, 3]), ("c", &[4, 8, 1, 1])];
    let (folder, mut model) = start(&[2, 3, 7, 6], &weights);
    model.nodes("stem = Conv(x, a)\n active = Relu(stem)\n halves = Conv(active, b)");
    model.int("group", 2).node("y = Conv(halves, c)");
    assert_each_has_its_own_error(&folder, &model, &["stem", "halves", "y"], "");
}

#[test]
fn the_sequence_and_the_last_state_of_recurrent_layers() {
    for (cell, gates, results) in [("LSTM", 4, "all, , last"), ("GRU", 3, "all, last")] {
        let (w, r) = ([2, gates * 8, 8], [2, gates * 8, 8]);
        let (folder, mut model) = start(&[5, 2, 8], &[("w", &w), ("r", &r), ("a", &[8, 4])]);
        model.node(&format!("{results} = {cell}(x, w, r)")).int("hidden_size", 8);
        model.text("direction", "bidirectional").nodes("sum = Add(all, last)\n y = MatMul(sum, a)");
        assert_each_has_its_own_error(&folder, &model, &["all", "y"], " --dim n=..9");
    }
}

#[test]
fn every_run_starts_from_a_fresh_state() {
    let (folder, mut model) = start(&[1, 8], &[("a", &[8, 8]), ("b", &[8, 8])]);
    model.input::<f32>("old", "1,8").output::<f32>("new");
    model.nodes("sum = Add(x, old)\n new = MatMul(sum, a)\n y = MatMul(new, b)");
    assert_each_has_its_own_error(&folder, &model, &["new", "y"], " --state new=old");
}

#[test]
fn projections_that_only_one_form_joins() {
    let square: &[usize] = &[8, 8];
    let (folder, mut model) = start(&[1, 5, 8], &["a", "b", "c", "d"].map(|name| (name, square)));
    model.nodes("q = MatMul(x, a)\n k = MatMul(x, b)\n v = MatMul(x, c)").opset = 23;
    model.node("mixed = Attention(q, k, v)").int("q_num_heads", 2).int("kv_num_heads", 2);
    model.node("y = MatMul(mixed, d)");
    assert_each_has_its_own_error(&folder, &model, &["q", "k", "v", "y"], "");

    folder.qmote("pack model.onnx --dim n=1 --quantize int8 --keep-float q -o split.qmote");
    let nodes = |layers: &[Value]| Value::from_iter(layers.iter().map(|it| it["node"].clone()));
    let split = layers(&folder, "compare model.onnx split.qmote x.npy");
    assert_eq!(nodes(&split), Value::from_iter(["q", "k + v", "y"]));
    let joined = layers(&folder, "compare split.qmote model.onnx x.npy");
    assert_eq!(nodes(&joined), Value::from_iter(["q + k + v", "y"]));
    assert!(joined[0]["own_distance"].as_f64().unwrap() < 0.05);
    assert!(joined[0]["effect"].as_f64().unwrap() < 0.05 && joined[0]["effect"] != 0.0);
}

#[test]
fn a_layer_that_a_lacks_is_named() {
    let (folder, model) = start(&[3, 8], &[("a", &[8, 8]), ("b", &[8, 8])]);
    for name in ["one", "other"] {
        let nodes = format!("{name} = MatMul(x, a)\n y = MatMul({name}, b)");
        folder.write(name, &model.clone().nodes(&nodes).bytes());
    }
    let line = "compare one other x.npy";
    assert_eq!(folder.json(line)["unmatched"], Value::from_iter(["other"]));
    assert!(folder.qmote(line).contains("the scale of 'other'"));
}
