//! Past a limit the refusal names it, and up to one the model packs.

use qmote_compiler::summary::Summary;
use qmote_compiler::{AlignedBytes, Options, Quantize};
use qmote_model_tests::samples::{self, WIDTH};
use qmote_model_tests::{assert_mentions, noise, pack, refusal, up_to};
use qmote_onnx_builder::Onnx;

fn start() -> Onnx {
    let mut model = Onnx::new();
    model.input::<f32>("x", "1").output::<f32>("y");
    model
}

#[track_caller]
fn assert_refused(model: &Onnx, limit: &str) {
    assert_mentions(refusal(model, &Options::default()), &[limit, "the limit"]);
}

#[test]
fn a_huge_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((2 << 30) + 1).unwrap();
    let refusal = qmote_compiler::compile(file.path(), &Options::default()).unwrap_err();
    assert_mentions(refusal, &["2 GiB, the limit"]);
}

#[test]
fn a_high_rank_and_a_huge_tensor_are_refused() {
    for (shape, limit) in [(&[1; 9][..], "dimensions"), (&[1 << 14, 1 << 14], "1 GiB")] {
        assert_refused(start().vector::<i64>("shape", shape).node("y = Expand(x, shape)"), limit);
    }
}

#[test]
fn too_many_nodes_are_refused() {
    let mut model = start();
    model.node("v0 = Abs(x)").node("y = Abs(v200000)");
    for index in 0..200_000 {
        model.node(&format!("v{} = Neg(v{index})", index + 1));
    }
    assert_refused(&model, "200000 nodes");
}

#[test]
fn a_long_name_is_not_repeated_for_thousands_of_steps() {
    let (name, inputs) = ("n".repeat(100_000), ["x"; 1000].join(","));
    for operator in ["Sum", "Concat"] {
        let mut model = start();
        model.node(&format!("{name} = {operator}({inputs})"));
        if operator == "Concat" {
            model.int("axis", 0);
        }
        assert_refused(model.node(&format!("y = Neg({name})")), "64 MiB");
    }
}

#[test]
fn subgraphs_lie_up_to_16_deep() {
    let nested = |depth: usize| {
        let (mut inner, mut other) = (Onnx::new(), Onnx::new());
        inner.node("y0 = Neg(x)").output::<f32>("y0");
        other.output::<f32>("x");
        for level in 1..=depth {
            let mut outer = Onnx::new();
            outer.scalar("yes", true).node(&format!("y{level} = If(yes)"));
            outer.branch("then_branch", &inner).branch("else_branch", &other);
            outer.output::<f32>(&format!("y{level}"));
            inner = outer;
        }
        inner.input::<f32>("x", "1");
        inner
    };
    assert_eq!(pack(&nested(16), &Options::default()).run(&[1], &[2.0]), [-2.0]);
    assert_refused(&nested(17), "16 deep");
}

#[test]
fn a_small_file_cannot_ask_for_large_or_slow_constants() {
    let folded = |side: i64, operation: &str| {
        let mut model = start();
        model.vector("shape", &[side, side]).scalar("one", 1_f32).node("ones = Expand(one, shape)");
        model.nodes(&format!("made = {operation}\n sum = ReduceSum(made)\n y = Add(x, sum)"));
        model
    };
    assert_eq!(
        pack(&folded(1024, "Neg(ones)"), &Options::default()).run(&[1], &[0.0]),
        [-1048576.0]
    );
    assert_refused(&folded(8192, "Neg(ones)"), "256 MiB");
    assert_refused(&folded(2048, "MatMul(ones, ones)"), "256 MiB");
}

#[test]
fn a_number_is_not_repeated_for_millions_of_columns() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "1,1").input::<f32>("w", "1,250000000").scalar("one", 1_f32);
    model.nodes("product = MatMul(x, w)\n y = Add(product, one)").output::<f32>("y");
    assert_refused(&model, "256 MiB");
}

#[test]
fn the_tables_that_an_operator_needs_count_as_constants() {
    let mut model = Onnx::new();
    model.vector::<i64>("sizes", &[1, 1, 1, 1_000_000]);
    for index in 0..30 {
        model.input::<f32>(&format!("x{index}"), "1,1,1,3");
        model.node(&format!("y{index} = Resize(x{index}, , , sizes)")).text("mode", "linear");
        model.output::<f32>(&format!("y{index}"));
    }
    assert_refused(&model, "256 MiB");
}

#[test]
fn thousands_of_tensors_that_are_alive_together_get_places_of_their_own() {
    let (mut model, count) = (start(), 5000);
    model.scalar("one", 1_f32).node("v0 = Abs(x)");
    for index in 1..count {
        model.node(&format!("v{index} = Add(v{}, one)", index - 1));
    }
    let parts = Vec::from_iter((0..count).map(|index| format!("v{index}"))).join(",");
    model.node(&format!("y = Concat({parts})")).int("axis", 0);
    let counted = Vec::from_iter((0..count).map(|index| index as f32));
    assert_eq!(pack(&model, &Options::default()).run(&[1], &[0.0]), counted);
}

#[test]
fn a_run_fits_a_thread_of_128_kb() {
    for model in samples::all().into_iter().chain([samples::static_int8()]) {
        let packed = pack(&model, &up_to(20).quantize(Quantize::Int8));
        let run = move || packed.run(&[20, WIDTH], &noise(0, 20 * WIDTH));
        let thread = std::thread::Builder::new().stack_size(128_000).spawn(run).unwrap();
        assert!(!thread.join().unwrap().is_empty());
    }
}

#[test]
fn the_cost_of_a_chain_between_quantizers_follows_its_length() {
    let allocations = |length: usize| {
        let mut model = Onnx::new();
        model.input::<i8>("x", "4").scalar("scale", 0.1_f32).output::<u8>("y");
        model.node("v0 = DequantizeLinear(x, scale)");
        for index in 0..length {
            model.node(&format!("v{} = Sin(v{index})", index + 1));
        }
        model.node(&format!("y = QuantizeLinear(v{length}, scale)"));
        let mut in_float = 0;
        let cost = allocation_counter::measure(|| {
            let packed = pack(&model, &Options::default());
            in_float = Summary::new(&packed.model()).left_in_float(&Default::default()).count();
        });
        assert_eq!(in_float, length);
        cost.count_total
    };
    assert!(allocations(4000) < 11 * allocations(400));
}

#[test]
fn memory_that_cannot_be_had_is_an_error_with_its_size() {
    for length in [isize::MAX as usize - 1000, usize::MAX] {
        assert_mentions(AlignedBytes::try_zeroed(length).unwrap_err(), &[&length.to_string()]);
    }
    assert_eq!(AlignedBytes::try_zeroed(100), Ok(AlignedBytes::zeroed(100)));
}
