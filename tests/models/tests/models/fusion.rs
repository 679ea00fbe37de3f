//! What the compiler makes of a graph: its steps, and its arena.

use qmote_compiler::{Options, Quantize};
use qmote_model_tests::samples::{self, WIDTH};
use qmote_model_tests::{assert_close, noise, pack, up_to};
use qmote_onnx_builder::Onnx;

#[test]
fn an_encoder_block_is_five_steps() {
    let operators = pack(&samples::transformer(), &up_to(8)).operators();
    assert_eq!(operators, ["MatMul", "Attention", "MatMul+Add", "LayerNorm", "MatMul+Gelu"]);
}

#[test]
fn fusing_keeps_the_result() {
    // A value that is an output cannot be fused away.
    for mut model in samples::all() {
        let x = noise(0, 5 * WIDTH);
        let fused = pack(&model, &up_to(8));
        for name in model.graph.node.clone().iter().map(|node| &node.output[0]) {
            if name != "y" {
                model.output::<f32>(name);
            }
        }
        let plain = pack(&model, &up_to(8));
        assert!(plain.operators().len() >= fused.operators().len());
        assert_close(&fused.run(&[5, WIDTH], &x), &plain.run(&[5, WIDTH], &x), 1e-5);
    }
}

#[test]
fn quantizing_stays_near_the_float_result() {
    for model in samples::all() {
        let x = noise(1, 5 * WIDTH);
        let float = pack(&model, &up_to(8)).run(&[5, WIDTH], &x);
        let quantized = pack(&model, &up_to(8).quantize(Quantize::Int8)).run(&[5, WIDTH], &x);
        assert_ne!(quantized, float);
        assert_close(&quantized, &float, 0.02);
    }
}

#[test]
fn a_layer_can_be_kept_in_float() {
    let options = up_to(1).quantize(Quantize::Int8).keep_float("product2");
    let operators = pack(&samples::perceptron(2), &options).operators();
    assert_eq!(
        operators,
        ["ComputeQuantParams", "Quantize", "DynamicGemm+Clip", "MatMul+Clip", "Softmax"]
    );
}

#[test]
fn a_layer_that_is_kept_may_have_any_name() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "1,2").constant("w", &[2, 2], &[1_f32; 4]);
    model.node("y = MatMul(x, w)").output::<f32>("a + b").graph.node[0].output[0] = "a + b".into();
    let options = Options::default().quantize(Quantize::Int8).keep_float("a + b");
    assert_eq!(pack(&model, &options).operators(), ["MatMul"]);
}

#[test]
fn a_static_model_runs_in_integers() {
    let packed = pack(&samples::static_int8(), &up_to(3));
    let middle = "QConv QDepthwise Table QAdd QPool QPool QGemm";
    assert_eq!(
        packed.operators().join(" "),
        format!("Quantize Copy {middle} QSoftmax Table Dequantize")
    );

    // A scale that is an input keeps every operator in float.
    let mut model = samples::static_int8();
    model.graph.initializer.retain(|tensor| tensor.name != "coarse");
    let (plain, x) = (pack(model.input::<f32>("coarse", ""), &up_to(3)), noise(2, 3 * WIDTH));
    assert!(!plain.operators().join(" ").contains("Fixed"));
    plain.with_instance(|instance| {
        instance.input_shaped("x", &[3, WIDTH]).unwrap().copy_from_slice(&x);
        instance.input("coarse").unwrap()[0] = 0.02_f32;
        instance.run().unwrap();
        assert_close(&packed.run(&[3, WIDTH], &x), instance.output("y").unwrap(), 0.021);
    });
}

#[test]
fn constants_fold() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "2").vector("c", &[9_f32, 16.0]).output::<f32>("y");
    model.nodes("root = Sqrt(c)\n sum = Add(root, c)\n y = Sub(x, sum)");
    let packed = pack(&model, &Options::default());
    assert_eq!(packed.operators().len(), 1);
    assert_eq!(packed.run(&[2], &[0.0; 2]), [-12.0, -20.0]);
}

fn arena(model: &Onnx, rows: usize) -> usize {
    pack(model, &up_to(rows)).model().arena_bytes()
}

#[test]
fn more_layers_need_no_more_arena() {
    assert_eq!(arena(&samples::perceptron(30), 100), arena(&samples::perceptron(2), 100));
}

#[test]
fn element_wise_steps_work_in_place() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "n").scalar("c", 3_f32).output::<f32>("y");
    model.nodes("a = Tanh(x)\n b = Mul(c, a)\n d = Exp(b)\n y = Softmax(d)");
    assert!(arena(&model, 1000) < 4000 + 200);
}

#[test]
fn the_arena_of_attention_grows_linearly() {
    let model = samples::transformer();
    assert!(arena(&model, 4096) <= 8 * arena(&model, 512));
}

#[test]
fn attention_takes_a_single_query_and_keys_that_repeat() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "1,1,2").constant("values", &[1, 3, 1], &[1_f32, 2.0, 6.0]);
    model.vector("shape", &[1_i64, 3, 2]).nodes("keys = Expand(x, shape)");
    model.node("turned = Transpose(keys)").ints("perm", &[0, 2, 1]);
    model.nodes(
        "scores = MatMul(x, turned)\n weights = Softmax(scores)\n y = MatMul(weights, values)",
    );
    let packed = pack(model.output::<f32>("y"), &Options::default());
    assert_eq!(packed.operators(), ["Attention"]);
    assert_eq!(packed.run(&[1, 1, 2], &[0.5, -1.0]), [3.0]);
}
