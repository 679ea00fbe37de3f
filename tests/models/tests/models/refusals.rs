//! What cannot be packed is refused, by name and with the remedy.

use qmote_compiler::{Extent, Options, Quantize};
use qmote_model_tests::{assert_mentions, pack, refusal, samples, up_to};
use qmote_onnx_builder::Onnx;

fn model(nodes: &str) -> Onnx {
    let mut model = Onnx::new();
    model.input::<f32>("x", "2,3").nodes(nodes).output::<f32>("y");
    model
}

#[test]
fn all_unsupported_operators_are_listed_at_once() {
    let model = model("a = Det(x)\n b = my.Own(a)\n y = Unique(b)");
    assert_mentions(refusal(&model, &Options::default()), &["Det", "my.Own", "Unique"]);
}

#[test]
fn an_unsupported_operator_that_no_output_needs_does_not_matter() {
    let model = model("inner = Neg(x)\n y = Det(inner)");
    let packed = pack(&model, &Options::default().output("inner"));
    assert_eq!(packed.run(&[2, 3], &[1.0; 6]), [-1.0; 6]);
}

#[test]
fn an_unknown_attribute_is_not_ignored() {
    let message = refusal(model("y = Relu(x)").int("threshold", 2), &Options::default());
    assert_mentions(message, &["Relu", "threshold"]);
}

#[test]
fn an_open_dimension_comes_with_the_flag_to_add() {
    assert_mentions(refusal(&samples::perceptron(1), &Options::default()), &["--dim n="]);
}

#[test]
fn an_option_that_names_nothing_is_an_error() {
    let bound = Extent::Fixed(1);
    for options in [
        up_to(1).dim("typo", bound),
        up_to(1).shape("typo", [bound]),
        up_to(1).constant("typo", 1),
        up_to(1).output("typo"),
        up_to(1).state("typo", "x"),
        up_to(1).quantize(Quantize::Int8).keep_float("typo"),
    ] {
        assert_mentions(refusal(&samples::perceptron(1), &options), &["typo"]);
    }
}

#[test]
fn a_shape_that_depends_on_data_needs_a_bound() {
    let mut model = model("y = Reshape(x, shape)");
    let message = refusal(model.input::<i64>("shape", "2"), &Options::default());
    assert_mentions(message, &["'y'", "--dim size_0=..MAX", "--const"]);
}

#[test]
fn a_branch_is_chosen_by_a_constant_condition() {
    let branch = |node| Onnx::new().node(node).output::<f32>("z").clone();
    let mut model = model("y = If(flag)");
    model.branch("then_branch", &branch("z = Neg(x)")).branch("else_branch", &branch("z = Abs(x)"));
    model.input::<bool>("flag", "");
    for (flag, y) in [(true, -2.0), (false, 2.0)] {
        let packed = pack(&model, &Options::default().constant("flag", flag));
        assert_eq!(packed.run(&[2, 3], &[2.0; 6]), [y; 6]);
    }
}

#[test]
fn control_characters_from_a_model_do_not_reach_the_message() {
    let message = refusal(&model("y = Bad\u{1b}[2J(x)"), &Options::default());
    assert!(message.contains("Bad") && !message.contains('\u{1b}'), "{message:?}");
}

#[test]
fn a_layer_whose_sums_would_overflow_can_be_kept_in_float() {
    const DEPTH: usize = 70_000;
    let mut model = Onnx::new();
    model.input::<f32>("x", &format!("1,{DEPTH}")).constant("w", &[DEPTH, 1], &vec![1_f32; DEPTH]);
    model.node("y = MatMul(x, w)").output::<f32>("y");
    let options = Options::default().quantize(Quantize::Int8);
    assert_mentions(refusal(&model, &options), &["'y'", "keep it in float"]);
    let packed = pack(&model, &options.keep_float("y"));
    assert_eq!(packed.run(&[1, DEPTH], &vec![1.0; DEPTH]), [DEPTH as f32]);
}

#[test]
fn inputs_cannot_share_a_name() {
    let message = refusal(model("y = Neg(x)").input::<f32>("x", "2,3"), &Options::default());
    assert_mentions(message, &["two inputs", "'x'"]);
}

#[test]
fn the_shape_of_a_constant_is_checked_too() {
    let options = Options::default().constant("c", 1).shape("c", [Extent::Fixed(1); 2]);
    let message = refusal(model("y = Add(x, c)").input::<f32>("c", "1"), &options);
    assert_mentions(message, &["'c'", "not 2"]);
}
