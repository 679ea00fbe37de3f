"""ONNX's selection, scattering, sampling and resizing, against ONNX Runtime."""

import numpy as np
import pytest
from harness import qmote


def test_top_k(g):
    dtype, axis = g.pick(np.float32, np.int32, np.int64), g.between(-2, 1)
    shape = [g.dimension(1, 4), g.dimension(1, 4)]
    shape[axis] = g.dimension(9, 90)
    # Few values, so that many are equal.
    x = g.node("Cast", g.input(shape, np.int32, -6, 6), to=code(dtype))
    k = g.integers([g.between(1, 9)])
    g.check(*g.node("TopK", x, k, outputs=2, axis=axis, largest=int(g.flip())))


def code(dtype):
    return {np.float32: 1, np.int32: 6, np.int64: 7}[dtype]


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatter_nd(g, reduction):
    dtype, depth, shape = g.pick(np.float32, np.int64), g.between(1, 3), [4, 5, 6]
    every = np.stack(np.meshgrid(*map(range, shape[:depth]), indexing="ij"), -1).reshape(-1, depth)
    # A range, runs, or any.
    chosen = g.pick(every[1:3], every[len(every) // 2 :], g.random.permutation(every)[:3])
    if depth > 1 and g.flip():
        chosen = every[every[:, 1] < 2]
    indices = g.integers(chosen - g.pick(0, np.array(shape[:depth])))
    if reduction != "none" and g.flip():
        indices = g.input(chosen.shape, np.int64, -4, 3)
    x, updates = g.input(shape, dtype), g.input([len(chosen), *shape[depth:]], dtype)
    g.check(g.node("ScatterND", x, indices, updates, reduction=reduction))


@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_scatter_elements(g, reduction):
    shape = [g.between(1, 4), g.between(1, 5)]
    inputs = g.input([4, 5]), g.input(shape, np.int64, -4, 3), g.input(shape)
    g.check(g.node("ScatterElements", *inputs, axis=g.between(-2, 1), reduction=reduction))


def test_one_hot(g):
    inputs = g.input([g.dimension(1, 5), 3], np.int64, -9, 9), g.integers(7), g.number([0.5, 2])
    g.check(g.node("OneHot", *inputs, axis=g.between(-1, 1)))


def test_a_mask_picks_elements_and_puts_them_back(g):
    x = g.input([g.dimension(1, 4), 3, g.dimension(1, 5)])
    where = g.node("NonZero", g.node("Greater", x, g.number(g.pick(0, 1.5, 3))))
    tuples = g.node("Transpose", where)
    picked = g.node("Neg", g.node("GatherND", x, tuples))
    g.check(where, picked, g.node("ScatterND", x, tuples, picked))


def test_compress(g):
    x, mask = g.input([6, 3]), g.input([6], np.bool_, 0, 1)
    g.check(g.node("Compress", x, mask, axis=0), g.node("Compress", x, mask))


def test_non_max_suppression(g):
    images, count, centred = g.between(1, 2), g.dimension(1, 60), g.flip()
    boxes = g.input([images, count, 4], low=0.1, high=2)
    scores = g.node("Round", g.input([images, g.between(1, 3), count], low=0, high=9))
    most = g.pick(g.integers([g.between(1, 70)]), g.integers([2**62]), g.input([1], np.int64, 1, 9))
    limits = [most, g.number([g.pick(0, 0.2, 0.6)]), g.number([3])][: g.between(1, 3)]
    g.check(g.node("NonMaxSuppression", boxes, scores, *limits, center_point_box=int(centred)))


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(g, mode, padding):
    spatial = [g.dimension(2, 7) for _ in range(2 if mode == "cubic" else g.between(2, 3))]
    # Far outside, ONNX Runtime moves the centre of a cubic filter, and PyTorch does not.
    reach = 0.45 if (mode, padding) == ("cubic", "border") else 2.5
    x = g.input([2, 3, *spatial])
    grid = g.input([2, *[4] * len(spatial), len(spatial)], low=-reach, high=reach)
    settings = {"mode": mode, "padding_mode": padding, "align_corners": int(g.flip())}
    g.check(g.node("GridSample", x, grid, **settings))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_by_any_filter(g, mode):
    grids = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    settings = {"mode": mode, "coordinate_transformation_mode": g.pick(*grids)}
    if mode != "nearest" and g.flip():
        settings |= {"antialias": 1, "coordinate_transformation_mode": "half_pixel"}
    if mode == "cubic":
        settings |= {"cubic_coeff_a": g.pick(-0.75, -0.5), "exclude_outside": int(g.flip())}
    extents = g.pick(
        [g.number([g.pick(0.43, 1.7, 2), g.pick(0.61, 3)])],
        ["", g.integers([g.between(2, 20), g.between(2, 20)])],
    )
    if len(extents) == 2:
        settings["keep_aspect_ratio_policy"] = g.pick("stretch", "not_larger", "not_smaller")
    g.check(g.node("Resize", g.input([1, 2, 9, 11]), "", *extents, axes=[2, 3], **settings))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_forms_of_resize(g, mode):
    name, g.opset = g.pick(("Upsample", 9), ("Resize", 10))
    scales = [1, 1, g.pick(1.5, 2), g.pick(3, 2.3) if name == "Upsample" else g.pick(0.6, 2)]
    g.check(g.node(name, g.input([1, 2, 5, 7]), g.number(scales), mode=mode))


def test_space_to_depth(g):
    g.check(g.node("SpaceToDepth", g.input([g.dimension(1, 2), 3, 4, 6]), blocksize=2))


def test_transposed_convolution_in_groups(g):
    groups, depth, width = g.between(1, 4), g.between(1, 3), g.between(1, 3)
    taps, strides = [g.between(1, 5), g.between(3, 5)], [g.between(1, 3), g.between(1, 3)]
    settings = g.pick(
        {"pads": [0, 1, 0, 1], "dilations": [g.between(1, 2), 1]},
        {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")},
        {"output_shape": [3 * strides[0] + taps[0], 4 * strides[1] + taps[1] - g.between(0, 3)]},
    )
    x, weights = g.input([2, groups * depth, 4, 5]), g.weights(groups * depth, width, *taps)
    inputs = x, weights, g.weights(groups * width)
    g.check(g.node("ConvTranspose", *inputs, group=groups, strides=strides, **settings))


def test_an_infinity_reaches_only_its_own_pixels_of_a_transposed_convolution(g):
    poison = np.zeros([1, 1, 4, 4])
    poison[0, 0, 1, 2] = np.inf
    x = g.node("Add", g.input([1, 1, 4, 4]), g.number(poison))
    weights = g.number(g.values([1, 2, g.between(1, 5), 3], low=1, high=2))
    settings = {"strides": [g.between(2, 3), 2], "dilations": [1, g.between(1, 3)]}
    g.check(g.node("ConvTranspose", x, weights, **settings))


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_quantizers_of_16_bits(g, dtype):
    g.opset, shape = 21, g.pick([], [3])
    scales = g.number(g.values(shape, low=3e-5, high=1e-4))
    zeros = g.constant(g.values(shape, dtype, 0, 30000))
    quantized = g.node("QuantizeLinear", g.input([5, 3]), scales, zeros)
    floats = g.node("DequantizeLinear", quantized, scales, zeros)
    g.check(floats, *[quantized] * (dtype == np.int16), limit=0)


def test_noise_has_its_distribution_and_the_same_bits_in_every_run(g):
    x, seed = g.input([20000]), float(g.between(0, 1000))
    normal = g.node("RandomNormalLike", x, mean=1.0, scale=2.0, seed=seed)
    model = g.save([normal, g.node("RandomUniformLike", x, low=3.0, high=4.0)])
    normal, uniform = g.run(model, g.feed(max), 2)
    again, _ = g.run(model, g.feed(max), 2, "--kernels=portable")
    assert normal.tobytes() == again.tobytes()
    assert [normal.mean(), normal.std()] == pytest.approx([1, 2], abs=0.07)
    assert np.mean(np.abs(normal - 1) < 2) == pytest.approx(0.683, abs=0.02)
    assert abs(np.corrcoef(uniform[1:], uniform[:-1])[0, 1]) < 0.04
    assert np.histogram(uniform, 4, (3, 4))[0] == pytest.approx([5000] * 4, abs=300)
    assert "Random" in qmote("inspect", model)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_along_axes_that_vary(g, mode):
    g.ranges |= {"h": (1, 9), "w": (2, 12)}
    x, other = g.input([1, 2, "h", "w"]), g.input([1, 2, g.dimension(1, 9), g.dimension(1, 9)])
    extents = g.pick(
        [g.number([1, 1, g.pick(1.5, 2), g.pick(0.5, 2.3)])], ["", g.node("Shape", other)]
    )
    grid = (
        g.pick("half_pixel", "pytorch_half_pixel", "align_corners")
        if mode == "linear"
        else "asymmetric"
    )
    g.check(
        g.node(
            "Resize",
            x,
            "",
            *extents,
            mode=mode,
            nearest_mode="floor",
            coordinate_transformation_mode=grid,
        )
    )


@pytest.mark.parametrize("name", ["Conv", "MaxPool", "AveragePool"])
def test_windows_over_volumes(g, name):
    taps, groups = [g.between(2, 3) for _ in range(3)], g.between(1, 2)
    settings = {
        "kernel_shape": taps,
        "strides": g.values([3], np.int64, 1, 2),
        "pads": g.values([6], np.int64, 0, 1),
    }
    x, constants = g.input([2, 2 * groups, g.dimension(5, 7), 6, 5]), []
    if name == "Conv":
        constants = [g.weights(3 * groups, 2, *taps), g.weights(3 * groups)]
        settings |= {"group": groups, "dilations": [g.between(1, 2), 1, 1]}
    elif name == "AveragePool":
        settings["count_include_pad"] = int(g.flip())
    g.check(g.node(name, x, *constants, **settings))


def test_remainder_of_floats(g):
    g.check(g.node("Mod", g.input([9, 7], low=-1e6, high=1e6), g.input([7]), fmod=1), limit=0)
