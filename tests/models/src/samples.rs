//! Small networks of each kind, with seeded weights. Each takes `x` of `[n, WIDTH]` and gives `y`.

use qmote_onnx_builder::Onnx;

use crate::noise;

/// The last dimension of the input.
pub const WIDTH: usize = 32;

/// All of them. Between them, with and without quantizing, they use most of the runtime.
pub fn all() -> [Onnx; 5] {
    [perceptron(2), transformer(), convolutional(), recurrent(), looping()]
}

/// A convolutional network in the QDQ form, which runs in integers from end to end.
pub fn static_int8() -> Onnx {
    let mut model = start(&[("w", &[12, 2, 3, 3]), ("each", &[12, 1, 3, 3]), ("last", &[12, 5])]);
    model.scalar("fine", 0.0025_f32).scalar("coarse", 0.02_f32).scalar("zero", -9_i8);
    model.vector::<i64>("shape", &[0, 2, 4, 4]).node("images = Reshape(x, shape)");
    model.node("first = Conv(images_, w_)").ints("pads", &[1; 4]).node("active = Relu(first)");
    model.node("second = Conv(active_, each_)").ints("pads", &[1; 4]).int("group", 12);
    model.nodes(
        "gate = Sigmoid(second_)\n gated = Mul(gate_, second_)\n sum = Add(gated_, active_)",
    );
    model.node("pooled = MaxPool(sum_)").ints("kernel_shape", &[2, 2]);
    model.nodes("means = GlobalAveragePool(pooled_)\n flat = Flatten(means_)");
    model.nodes("logits = MatMul(flat, last_)\n shares = Softmax(logits_)\n y = Identity(shares_)");
    let inputs = model.graph.node.iter().flat_map(|node| node.input.clone());
    for name in inputs.collect::<std::collections::BTreeSet<_>>() {
        let Some(float) = name.strip_suffix('_') else { continue };
        let scale = if ["w", "each", "last"].contains(&float) { "fine" } else { "coarse" };
        model.node(&format!("{float}_codes = QuantizeLinear({float}, {scale}, zero)"));
        model.node(&format!("{name} = DequantizeLinear({float}_codes, {scale}, zero)"));
    }
    model
}

fn start(weights: &[(&str, &[usize])]) -> Onnx {
    let mut model = Onnx::new();
    model.input::<f32>("x", &format!("n,{WIDTH}")).output::<f32>("y");
    for (seed, (name, shape)) in (0..).zip(weights) {
        let values: Vec<_> = noise(seed, shape.iter().product()).iter().map(|v| v / 4.0).collect();
        model.constant(name, shape, &values);
    }
    model
}

/// Dense layers with Relu, then Softmax.
pub fn perceptron(layers: usize) -> Onnx {
    let mut model = start(&[("w", &[WIDTH, WIDTH]), ("b", &[WIDTH])]);
    model.node("h0 = Identity(x)");
    for (from, to) in (0..layers).zip(1..) {
        model.node(&format!("product{to} = MatMul(h{from}, w)"));
        model.node(&format!("sum{to} = Add(product{to}, b)"));
        model.node(&format!("h{to} = Relu(sum{to})"));
    }
    model.node(&format!("y = Softmax(h{layers})"));
    model
}

/// One encoder block with two heads, spelled out as exporters write it.
pub fn transformer() -> Onnx {
    let (square, row): (&[_], &[_]) = (&[WIDTH, WIDTH], &[WIDTH]);
    let mut model = start(&[
        ("wq", square),
        ("wk", square),
        ("wv", square),
        ("wo", square),
        ("wf", square),
        ("gamma", row),
        ("beta", row),
    ]);
    model.vector::<i64>("heads", &[1, -1, 2, 16]).vector::<i64>("rows", &[-1, WIDTH as i64]);
    model.vector::<i64>("last", &[-1]).scalar("epsilon", 1e-5_f32).scalar("four", 4_f32);
    model.scalar("half", 0.5_f32).scalar("one", 1_f32).scalar("two", 2_f32);
    model.scalar("root", std::f32::consts::SQRT_2);
    for (name, order) in [("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3])] {
        model.node(&format!("{name}_all = MatMul(x, w{name})"));
        model.node(&format!("{name}_heads = Reshape({name}_all, heads)"));
        model.node(&format!("{name} = Transpose({name}_heads)")).ints("perm", &order);
    }
    model.nodes(
        "products = MatMul(q, k)
         scores = Div(products, four)
         shares = Softmax(scores)
         mixed = MatMul(shares, v)
         merged = Transpose(mixed)",
    );
    model.ints("perm", &[0, 2, 1, 3]).nodes(
        "context = Reshape(merged, rows)
         attended = MatMul(context, wo)
         residual = Add(x, attended)
         mean = ReduceMean(residual, last)
         centred = Sub(residual, mean)
         squares = Pow(centred, two)
         variance = ReduceMean(squares, last)
         padded = Add(variance, epsilon)
         deviation = Sqrt(padded)
         standard = Div(centred, deviation)
         scaled = Mul(standard, gamma)
         normal = Add(scaled, beta)
         wide = MatMul(normal, wf)
         narrow = Div(wide, root)
         error = Erf(narrow)
         gate = Add(error, one)
         gated = Mul(wide, gate)
         y = Mul(gated, half)",
    );
    model
}

/// A convolution, a depthwise one and pooling, over images of 2×4×4.
pub fn convolutional() -> Onnx {
    let mut model = start(&[("w", &[20, 2, 3, 3]), ("b", &[20]), ("each", &[20, 1, 3, 3])]);
    model.vector::<i64>("shape", &[0, 2, 4, 4]).node("images = Reshape(x, shape)");
    model.node("first = Conv(images, w, b)").ints("pads", &[1; 4]).node("active = Relu(first)");
    model.node("second = Conv(active, each)").ints("pads", &[1; 4]).int("group", 20);
    model.node("pooled = MaxPool(second)").ints("kernel_shape", &[2, 2]);
    model.node("means = GlobalAveragePool(pooled)").node("y = Flatten(means)");
    model
}

/// An LSTM in both directions, then a GRU, over a sequence of `n` steps.
pub fn recurrent() -> Onnx {
    let mut model = start(&[
        ("w", &[2, 32, WIDTH]),
        ("r", &[2, 32, 8]),
        ("gru_w", &[1, 24, 16]),
        ("gru_r", &[1, 24, 8]),
    ]);
    model.vector::<i64>("shape", &[0, 1, -1]).node("steps = Reshape(x, shape)");
    model.node("both = LSTM(steps, w, r)").int("hidden_size", 8).text("direction", "bidirectional");
    model.node("joined = Reshape(both, shape)");
    model.node("y = GRU(joined, gru_w, gru_r)").int("hidden_size", 8);
    model
}

/// A loop that ends on its data, with a branch in it. Then the largest of what it has stacked, and
/// those of them that are positive.
pub fn looping() -> Onnx {
    let branch = |line: &str| {
        let mut branch = Onnx::new();
        branch.node(line).output::<f32>("chosen");
        branch
    };
    let mut body = Onnx::new();
    body.input::<i64>("step", "").input::<bool>("going", "").input::<f32>("state", "");
    body.nodes("mixed = MatMul(state, w)\n is_early = Less(step, two)\n next = If(is_early)");
    body.branch("then_branch", &branch("chosen = Tanh(mixed)"));
    body.branch("else_branch", &branch("chosen = Add(mixed, x)"));
    body.node("total = ReduceSumSquare(next)").int("keepdims", 0);
    body.node("goes_on = Less(total, limit)").output::<bool>("goes_on");
    body.output::<f32>("next").output::<f32>("mixed");

    let mut model = start(&[("w", &[WIDTH, WIDTH])]);
    model.scalar("most", 5_i64).scalar("two", 2_i64).scalar("limit", 30_f32).scalar("yes", true);
    model.vector::<i64>("k", &[4]).vector::<i64>("flat", &[-1]).scalar("zero", 0_f32);
    model.node("last, stack = Loop(most, yes, x)").branch("body", &body).nodes(
        "best, places = TopK(stack, k)
         all = Reshape(best, flat)
         is_positive = Greater(all, zero)
         kept = Compress(all, is_positive)
         total = ReduceSum(kept)
         y = Add(last, total)",
    );
    model
}
