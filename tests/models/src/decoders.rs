//! Small language models with seeded weights. Each takes `ids` and gives `logits`.

use qmote_onnx_builder::Onnx;

use crate::noise;

/// The number of different tokens.
pub const VOCABULARY: usize = 40;
const WIDTH: usize = 32;

/// How a decoder writes its attention, which has four heads in two groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// In standard operators, with the mask and learned positions as inputs.
    SpelledOut,
    /// As `GroupQueryAttention`, which sees this many keys, or all for -1.
    Fused(i64),
    /// The same with a cap on its scores, which no fusion takes.
    Capped,
}

/// Every kind.
pub const STYLES: [Style; 4] =
    [Style::SpelledOut, Style::Fused(-1), Style::Fused(5), Style::Capped];

/// One layer, whose table of tokens also makes the logits. Its inputs have no telling names.
pub fn decoder(style: Style) -> Onnx {
    let mut model = Onnx::new();
    model.input::<f32>("a", "batch,2,before,8").input::<i64>("b", "batch,all");
    model.input::<i64>("ids", "batch,n").input::<f32>("c", "batch,2,before,8");
    model.output::<f32>("keys").output::<f32>("logits").output::<f32>("values");
    let tables = [("table", [VOCABULARY, WIDTH]), ("w", [WIDTH, 2 * WIDTH]), ("out", [WIDTH; 2])];
    let further = [("places", [100, WIDTH]), ("cos", [100, 4]), ("sin", [100, 4])];
    for (seed, (name, shape)) in (0..).zip(tables.into_iter().chain(further)) {
        let values = Vec::from_iter(noise(seed, shape[0] * shape[1]).iter().map(|it| it / 2.0));
        model.constant(name, &shape, &values);
    }
    model
        .vector("gain", &noise(9, WIDTH))
        .vector::<i64>("one", &[1])
        .node("words = Gather(table, ids)");
    if style == Style::SpelledOut {
        model.input::<i64>("d", "batch,n").nodes("own = Gather(places, d)\n x = Add(words, own)");
    } else {
        model.node("x = Identity(words)");
    }
    model.nodes("unit = SimplifiedLayerNormalization(x, gain)\n all = MatMul(unit, w)");
    match style {
        Style::SpelledOut => spell_out(&mut model),
        Style::Fused(window) => _ = fuse(&mut model).int("local_window_size", window),
        Style::Capped => _ = fuse(&mut model).float("softcap", 2.0),
    }
    model.nodes("mixed = MatMul(seen, out)\n y = Add(x, mixed)\n turned = Transpose(table)");
    model.node("logits = MatMul(y, turned)");
    model
}

fn fuse(model: &mut Onnx) -> &mut Onnx {
    model.node("total = ReduceSum(b, one)").int("keepdims", 0).node("last = Sub(total, one)");
    model.node("seen, keys, values = com.microsoft.GroupQueryAttention(all, , , a, c, last, total, cos, sin)");
    model.int("num_heads", 4).int("kv_num_heads", 2).int("do_rotary", 1)
}

fn spell_out(model: &mut Onnx) {
    for (name, sizes) in [
        ("widths", &[32, 16, 16][..]),
        ("in_heads", &[0, 0, -1, 8]),
        ("two", &[2]),
        ("twice", &[1, 1, 2, 1, 1]),
        ("all_heads", &[1, 4, -1, 8]),
        ("joined", &[0, 0, -1]),
        ("of_rows", &[1, 3]),
        ("of_columns", &[1, 2]),
    ] {
        model.vector::<i64>(name, sizes);
    }
    model.scalar("zero", 0_f32).scalar("never", f32::MIN).scalar("axis", 1_i64);
    model.node("q, k, v = Split(all, widths)").int("axis", 2);
    for name in ["q", "k", "v"] {
        model.node(&format!("{name}1 = Reshape({name}, in_heads)"));
        model.node(&format!("{name}2 = Transpose({name}1)")).ints("perm", &[0, 2, 1, 3]);
    }
    for (name, past, present) in [("k", "a", "keys"), ("v", "c", "values")] {
        model.node(&format!("{present} = Concat({past}, {name}2)")).int("axis", 2);
        model.node(&format!("{name}3 = Unsqueeze({present}, two)"));
        model.nodes(&format!(
            "{name}4 = Expand({name}3, twice)\n {name}5 = Reshape({name}4, all_heads)"
        ));
    }
    // A key is seen if no more tokens come before it than before the query.
    model.node("counts = CumSum(b, axis)").int("exclusive", 1);
    model.nodes("rows = Unsqueeze(d, of_rows)\n columns = Unsqueeze(counts, of_columns)");
    model.nodes("is_seen = LessOrEqual(columns, rows)\n mask = Where(is_seen, zero, never)");
    model.node("k6 = Transpose(k5)").ints("perm", &[0, 1, 3, 2]);
    model.nodes("scores = MatMul(q2, k6)\n masked = Add(scores, mask)\n shares = Softmax(masked)");
    model
        .node("heads = MatMul(shares, v5)")
        .node("tokens = Transpose(heads)")
        .ints("perm", &[0, 2, 1, 3]);
    model.node("seen = Reshape(tokens, joined)");
}
