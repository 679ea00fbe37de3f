"""Corners of ONNX's operators, and models that mean something else than they seem to."""

import subprocess
from fractions import Fraction

import numpy as np
import onnx
import pytest
from harness import QMOTE, Graph, qmote
from onnx import helper
from test_onnx_layers import operators


@pytest.fixture
def one(tmp_path):
    """For tests that draw nothing that matters."""
    return Graph(0, tmp_path)


def refusal(*arguments):
    done = subprocess.run(
        [QMOTE, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1, done.stdout
    return done.stderr


def result(g, output, *options, **feed):
    return g.run(g.save([output]), feed, 1, *options)[0]


@pytest.mark.parametrize("name", ["GlobalAveragePool", "ReduceSum", "AveragePool"])
@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize("size", [(1080, 1920), (1, 1_500_000), (70, 70)])
def test_a_long_sum_keeps_its_digits(one, name, is_channels_last, size):
    pixel = np.float32([0.727, 0.31, 0.9])
    if is_channels_last:
        x = one.input([1, *size, 3])
        values = np.broadcast_to(pixel, [1, *size, 3])
        image = one.node("Transpose", x, perm=[0, 3, 1, 2])
    else:
        x = image = one.input([1, 3, *size])
        values = np.broadcast_to(pixel[:, None, None], [1, 3, *size])
    rest = [one.integers([2, 3])] if name == "ReduceSum" else []
    y = one.node(name, image, *rest, **({"kernel_shape": size} if name == "AveragePool" else {}))
    expected = pixel.astype(float) * (np.prod(size) if name == "ReduceSum" else 1)
    np.testing.assert_allclose(result(one, y, **{x: values}).ravel(), expected, rtol=2e-5)


def test_a_sum_does_not_depend_on_the_bound_of_its_length(one):
    x = one.input(["n", 5])
    y, values = one.node("ReduceSum", x, one.integers([0])), one.values([700, 5])
    short, long = (result(one, y, f"--dim=n=..{bound}", **{x: values}) for bound in (700, 9000))
    assert short.tobytes() == long.tobytes()


def test_softmax_and_normalization_of_a_long_row_keep_their_digits(one):
    x, length = one.input([1, 3_000_000]), 3_000_000
    values = np.resize(np.float32([10.1, 10.7, 10.3]), [1, length])
    exact = values.astype(float)
    shares = result(one, one.node("Softmax", x), **{x: values})
    np.testing.assert_allclose(shares, np.exp(exact) / np.exp(exact).sum(), rtol=2e-5)
    y = one.node("LayerNormalization", x, one.number([1]), epsilon=0.0)
    normal = result(one, y, **{x: values})
    np.testing.assert_allclose(normal, (exact - exact.mean()) / exact.std(), atol=2e-4)


@pytest.mark.parametrize("grid", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("rounds_up", [False, True])
def test_nearest_resize_at_an_exact_half(one, grid, rounds_up):
    pairs = [(14, 19), (112, 19), (30, 9), (26, 28), (6, 20), (41, 1), (28, 8), (300, 22), (5, 9)]
    feed, outputs, expected, half = {}, [], [], Fraction(1, 2)
    for old, new in pairs:
        feed[x := one.input([1, old])] = np.arange(old, dtype=np.float32)[None]
        mode = "round_prefer_ceil" if rounds_up else "round_prefer_floor"
        attributes = {"nearest_mode": mode, "coordinate_transformation_mode": grid}
        outputs.append(one.node("Resize", x, "", "", one.integers([1, new]), **attributes))
        places = {
            "half_pixel": [(at + half) * old / new - half for at in range(new)],
            "asymmetric": [Fraction(at * old, new) for at in range(new)],
            "align_corners": [Fraction(at * (old - 1), max(new - 1, 1)) for at in range(new)],
        }[grid]
        nearest = [(at + half) // 1 if rounds_up else -((half - at) // 1) for at in places]
        expected.append(np.clip(nearest, 0, old - 1))
    for got, wanted in zip(one.run(one.save(outputs), feed, len(pairs)), expected, strict=True):
        np.testing.assert_array_equal(got[0], wanted)


def test_resize_by_scales_that_give_halves_or_nothing(g):
    x, mode = (
        g.input([1, 1, 3, g.between(4, 30)]),
        g.pick("round_prefer_floor", "round_prefer_ceil"),
    )
    scales = g.number([1, 1, g.pick(1, 0.1), g.pick(0.6, 1.2, 10 / 3, 19 / 14, 0.4, 2.4)])
    g.check(g.node("Resize", x, "", scales, nearest_mode=mode), limit=0)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_powers_and_lengths_of_integers_are_exact(one, dtype):
    x = one.input([3], dtype)
    feed, square = {x: dtype([4097, 5001, 1290])}, [4097**2, 5001**2, 1290**2]
    assert result(one, one.node("Pow", x, one.number(2)), **feed).tolist() == square
    powers = one.node("Pow", x, one.number([2, 2.5, 3]))
    assert result(one, powers, **feed).tolist() == [4097**2, int(5001**2.5), 1290**3]
    below = one.node("Sub", one.node("Mul", x, x), one.constant(1, dtype))
    assert result(one, one.node("Pow", below, one.number(0.5)), **feed).tolist() == [
        4096,
        5000,
        1289,
    ]
    sides = {x: dtype([8192, 128, 0])}  # Their squares add up to 8193² - 1.
    assert result(one, one.node("ReduceL2", x), **sides).tolist() == [8192]


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_an_empty_sequence_ends_in_zeros(one, name, direction):
    count, gates = 1 + (direction == "bidirectional"), 4 if name == "LSTM" else 3
    weights = [one.weights(count, 2 * gates, 2) for _ in range(2)]
    states = [one.input([count, 30, 2]) for _ in range(gates - 2)]
    inputs = [one.input([3, 30, 2]), *weights, "", one.input([30], np.int32, 0, 3), *states]
    one.check(*one.node(name, *inputs, hidden_size=2, direction=direction, outputs=gates - 1))


@pytest.mark.parametrize("length", [-1, 4])
def test_a_length_that_no_sequence_has_is_an_error(one, length):
    x, lengths = one.input([3, 1, 2]), one.input([1], np.int32)
    y = one.node("GRU", x, one.weights(1, 6, 2), one.weights(1, 6, 2), "", lengths, hidden_size=2)
    with pytest.raises(AssertionError, match="check the inputs"):
        result(one, y, **{x: one.values([3, 1, 2]), lengths: np.int32([length])})


@pytest.mark.parametrize("garbage", [np.nan, np.inf, -np.inf, 1e36])
@pytest.mark.parametrize("lowest", [-1e9, -np.inf])
@pytest.mark.parametrize("mask_shape", [[5], [3, 5]])
def test_what_a_masked_key_holds_does_not_matter(one, garbage, lowest, mask_shape):
    q, k, v, mask = (
        one.input([3, 4]),
        one.input([4, 5]),
        one.input([5, 4]),
        one.input(mask_shape, bool),
    )
    scores = one.node("Where", mask, one.node("MatMul", q, k), one.number(lowest))
    y = one.node("MatMul", one.node("Softmax", scores), v)
    feed = one.feed(max) | {mask: np.resize([True, False, True, True, False], mask_shape)}
    clean = result(one, y, **feed)
    feed[k][:, [1, 4]] = garbage
    assert np.isfinite(clean).all()
    np.testing.assert_array_equal(result(one, y, **feed), clean)
    assert "MaskedAttention" in qmote("inspect", one.folder / "model.onnx")


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_nan_that_attention_may_see_is_kept_unless_the_model_removes_it(one, is_guarded):
    q, k, v = one.input([3, 4]), one.input([4, 5]), one.input([5, 4])
    weights = one.node("Softmax", one.node("MatMul", q, k))
    if is_guarded:
        weights = one.node("Where", one.node("IsNaN", weights), one.number(0), weights)
    feed = one.feed(max)
    feed[q][1, 2] = np.nan
    y = result(one, one.node("MatMul", weights, v), **feed)
    np.testing.assert_array_equal(y[1], [0 if is_guarded else np.nan] * 4)
    assert np.isfinite(y[[0, 2]]).all()


def test_batch_normalization_with_the_outputs_of_training_is_refused(one):
    one.opset, statistics = 13, [one.number([1, 2]) for _ in range(4)]
    y, *_ = one.node("BatchNormalization", one.input([2, 2, 3]), *statistics, outputs=5)
    assert "training mode" in refusal("inspect", one.save([y]))


def test_squeeze_without_axes_never_keeps_an_axis_of_1(one):
    x = one.input(["n", 1, 4])
    y = one.node("Squeeze", x)
    for rows in (0, 2, 4):
        assert result(one, y, "--dim=n=..4", **{x: one.values([rows, 1, 4])}).shape == (rows, 4)
    with pytest.raises(AssertionError, match="n != 1, for a Squeeze without axes"):
        result(one, y, "--dim=n=..4", **{x: one.values([1, 1, 4])})
    assert result(one, y, **{x: one.values([1, 1, 4])}).shape == (4,)


def declaring(g, shape, is_output):
    """A model of `[n, 3]` to `[n, 5]` that declares this shape for its product."""
    product = g.node("MatMul", g.input(["n", 3]), g.weights(3, 5))
    model = onnx.load(path := g.save([product if is_output else g.node("Relu", product)]))
    declared = helper.make_tensor_value_info(product, onnx.TensorProto.FLOAT, shape)
    (model.graph.output[0] if is_output else model.graph.value_info.add()).CopyFrom(declared)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize("size", ["2", "..2"])
@pytest.mark.parametrize("shape", [[2, 4], ["n", 6], [2, 5, 2], [10]])
def test_a_shape_that_is_not_as_declared_is_refused(one, is_output, size, shape):
    message = refusal("inspect", declaring(one, shape, is_output), f"--dim=n={size}")
    assert "MatMul" in message and "declares" in message


@pytest.mark.parametrize("size", ["2", "..2"])
@pytest.mark.parametrize("shape", [[2, 5], [1, 5], [7, 5], ["n", None], [0, -1], [2, 1, 5], []])
def test_sizes_of_a_sample_and_unknown_ones_are_no_disagreement(one, size, shape):
    assert "MatMul" in qmote("inspect", declaring(one, shape, True), f"--dim=n={size}")


def quantized(g, x, scale, zero=0):
    """As floats that count steps, so that a margin of 1 allows one step."""
    codes = g.node("QuantizeLinear", x, g.number(scale), g.constant(zero, np.int8))
    return g.node("Cast", codes, to=onnx.TensorProto.FLOAT)


def dequantized(g, shape, scale, span=127):
    codes = g.input(shape, np.int8, -span, span)
    return g.node("DequantizeLinear", codes, g.number(scale), g.constant(0, np.int8))


def far(g):
    return g.pick(0.1, 0.25, 0.03) * 10.0 ** g.pick(-6, -3, 0, 0, 2, 4, 7)


@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "MatMul"])
def test_quantized_pairs_at_scales_far_apart(g, name):
    def pair():
        a, b = (dequantized(g, [40, 40], far(g), g.pick(1, 127)) for _ in range(2))
        return quantized(g, g.node(name, a, b), far(g))

    # In `f32`, a sum of products that cancel is itself off by more than a fine step.
    outputs = [pair() for _ in range(8)] if name != "MatMul" else []
    for _ in range(8 * (name == "MatMul")):
        a, b = (dequantized(g, [40, 40], 2.0 ** g.between(-20, 20)) for _ in range(2))
        outputs.append(quantized(g, g.node(name, a, b), far(g)))
    g.check(*outputs, limit=0, margin=1)


@pytest.mark.parametrize("name", ["ReduceSum", "ReduceMean", "AveragePool", "Conv"])
def test_quantized_sums_at_scales_far_apart(g, name):
    def sums():
        x = dequantized(g, [1, 9, 3, 500], 2.0 ** g.between(-10, 24), g.pick(1, 127))
        if name == "Conv":
            weights = g.constant(g.values([4, 9, 1, 1], np.int8, -127, 127))
            y = g.node(name, x, g.node("DequantizeLinear", weights, g.number(0.5)))
        elif name == "AveragePool":
            y = g.node(name, x, kernel_shape=[3, 400], pads=[0, g.pick(0, 9), 0, 0])
        else:
            y = g.node(name, x, g.integers([3]))
        return quantized(g, y, 0.1)

    g.check(*(sums() for _ in range(6)), limit=0, margin=1)


@pytest.mark.parametrize("groups", [1, 4])
def test_a_float_bias_that_its_channel_has_no_sum_for(g, groups):
    codes, scales = g.values([4, 4 // groups, 1, 1], np.int8, -127, 127), [1e-4] * 4
    is_dead = g.flip()
    codes[1] *= not is_dead
    scales[1] = g.pick(1, 1e-20) if is_dead else g.pick(1, 1e-12)
    weights = g.node("DequantizeLinear", g.constant(codes), g.number(scales), axis=0)
    x, bias = dequantized(g, [1, 4, 9, 9], 0.1, 1), g.number([0.01, 0.04, -0.02, 0])
    g.check(quantized(g, g.node("Conv", x, weights, bias, group=groups), 0.002), limit=0, margin=1)
    if is_dead:
        assert {"QGemm", "QDepthwise"} & set(operators(g))


def test_a_function_that_is_nan_for_unused_codes_runs(one):
    codes = one.input([50], np.int8, 1, 127)
    x = one.node("DequantizeLinear", codes, one.number(0.1))
    one.check(quantized(one, one.node("Log", x), 0.05), limit=0, margin=1)


def test_an_error_in_a_constant_is_not_taken_for_a_pattern_that_does_not_fit(one):
    sizes = one.node("Gather", one.integers([2, 3]), one.integers([0, 7]))
    shape = one.node("Mul", sizes, one.node("Shape", one.input(["n", 3])))
    y = one.node("Reshape", one.input([6]), shape)
    assert "index 7" in refusal("inspect", one.save([y]), "--dim=n=..4")


def test_a_window_that_only_shape_inference_counts_is_no_disagreement(one):
    pool = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}
    path = one.save([one.node("Relu", one.node("MaxPool", one.input([1, 2, 5, 5]), **pool))])
    model = onnx.load(path)
    four = helper.make_tensor_value_info("", onnx.TensorProto.FLOAT, [1, 2, 4, 4])
    model.graph.output[0].type.CopyFrom(four.type)
    model.graph.value_info.add(name=model.graph.node[0].output[0], type=four.type)
    onnx.save(model, path)
    assert "f32[1, 2, 3, 3]" in qmote("inspect", path)


def test_a_very_deep_matmul_keeps_its_digits(one):
    depth, x = 1_000_000, one.input([1, 1_000_000])
    y = one.node("MatMul", x, one.constant(np.full([depth, 2], 0.1), np.float32))
    total = result(one, y, **{x: np.ones([1, depth], np.float32)})
    np.testing.assert_allclose(total, 100_000, rtol=1e-4)


def test_the_mean_of_large_halves_is_finite(one):
    x = one.input([2], np.float16)
    feed = {x: np.float16([60_000, -60_000])}
    assert result(one, one.node("Mean", x, x, x), **feed).tolist() == [60_000, -60_000]


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("pads", [[0, 0, 2, 1, 0, 0, 0, 3], [0, 0, 4, 0, 0, 0]])
def test_zeros_before_a_convolution_join_its_window(one, groups, pads):
    spatial = len(pads) // 2 - 2
    x, weights = one.input([1, 4, *[7] * spatial]), one.weights(4, 4 // groups, *[3] * spatial)
    one.check(one.node("Conv", one.node("Pad", x, one.integers(pads)), weights, group=groups))
    assert "== padding" in qmote("inspect", one.folder / "model.onnx", "--passes")


@pytest.mark.parametrize(("taps", "stride", "pad"), [(3, 1, 1), (2, 2, 0), (3, 2, 1), (4, 2, 1)])
def test_a_transposed_convolution_takes_in_its_batch_norm(one, taps, stride, pad):
    x, weights = one.input([2, 3, 5, 4]), one.weights(3, 6, taps, taps)
    y = one.node("ConvTranspose", x, weights, one.weights(6), strides=[stride] * 2, pads=[pad] * 4)
    variance = one.constant(np.linspace(0.5, 2, 6), np.float32)
    y = one.node("BatchNormalization", y, *[one.weights(6) for _ in range(3)], variance)
    one.check(one.node("Relu", y))
    listed = operators(one)
    # Pixels that fewer taps reach have convolutions of their own.
    layers = [name for name in listed if name != "Copy"]
    assert len(layers) == (4 if taps % stride else 1), listed
    assert set(layers) <= {"Conv+Clip", "MatMul+Clip"}, listed
