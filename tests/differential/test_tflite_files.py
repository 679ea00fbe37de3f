"""What is in a TFLite file beside its arithmetic: variables, shapes that may change, and faults."""

import json
import subprocess
import zlib

import numpy as np
import pytest
from harness import QMOTE, qmote
from test_tflite import convolve, images, lstm
from tflite_harness import Lite


@pytest.fixture
def t(tmp_path):
    return Lite(0, tmp_path, np.int8)


def attempt(*arguments):
    done = subprocess.run([QMOTE, *arguments], capture_output=True, timeout=20, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stderr.decode()


def assert_refused(t, output, *words):
    message = attempt("inspect", t.save([output]))
    assert all(word in message for word in words), message


def dense(t, x, weight=1, bias=0, **quantization):
    depth, quantization = t.tensors[x].shape[-1], {"zero": 0} | quantization
    weights = t.tensor([2, depth], data=np.full([2, depth], weight), **quantization)
    inputs = [x, weights, t.tensor([2], np.int32, data=[bias] * 2)]
    return t.operator("FULLY_CONNECTED", inputs, t.tensor([1, 2]), "FullyConnected")


def test_all_that_is_unsupported_is_named_at_once(t):
    y = t.operator("UNIQUE", [t.input([3])], t.tensor([3]))
    t.tensors[y].type = 8
    y = t.operator("CUSTOM", [y], t.tensor([3]))
    t.codes[-1].customCode = "MyOwn"
    assert_refused(t, y, "UNIQUE", "MyOwn", "COMPLEX64")


@pytest.mark.parametrize(
    ("bias", "weight_scale", "out_scale"), [(2**31 - 2_000_000, 1e-3, 1e4), (0, 1.0, 1e-3)]
)
def test_accumulators_that_can_overflow_do_not(t, bias, weight_scale, out_scale):
    x = t.input([1, 1000], scale=0.5, zero=-128)
    y = dense(t, x, 100, bias, scale=weight_scale)
    t.tensors[y].quantization.scale, t.tensors[y].quantization.zeroPoint = [out_scale], [0]
    model = t.save([y])
    assert "overflows 32 bits" in qmote("inspect", model)
    for value in (-128, -127, 127):
        (result,) = t.run(model, {f"t{x}": np.full([1, 1000], value, np.int8)}, 1)
        real = (bias + 1000 * 100 * (value + 128)) * 0.5 * weight_scale
        assert result.tolist() == [[min(round(real / out_scale), 127)] * 2]


@pytest.mark.parametrize(
    ("quantization", "word"),
    [({"scale": np.nan}, "NaN"), ({"zero": 300}, "300"), ({"scale": [1, 1, 1]}, "one scale")],
)
def test_quantization_is_checked(t, quantization, word):
    assert_refused(t, dense(t, t.input([1, 4]), **quantization), word)


@pytest.mark.parametrize(
    ("first", "word"), [(9, "peepholes"), (16, "projection"), (20, "normaliz")]
)
def test_variants_of_lstm_are_refused_by_name(t, first, word):
    y = lstm(t)
    t.operators[0].inputs[first] = t.operators[0].inputs[1]
    assert_refused(t, y, word)


def test_a_batch_that_may_change_is_1_unless_it_is_shaped(t):
    x = t.input([1, 4])
    t.tensors[x].shapeSignature = [-1, 4]
    model = t.save([dense(t, x)])
    assert "i8[1, 2]" in qmote("inspect", model)
    assert "..5, 2]" in qmote("inspect", model, "--shape", "0=..5,4")


def test_f16_weights(t):
    halves = t.tensor([2, 1], np.float16, data=[[0.5], [-3]])
    weights = t.operator("DEQUANTIZE", [halves], t.tensor([2, 1], np.float32))
    inputs, y = [t.input([1, 1], np.float32), weights, -1], t.tensor([1, 2], np.float32)
    y = t.operator("FULLY_CONNECTED", inputs, y, "FullyConnected")
    t.check(y, reference=lambda x: x * np.float32([0.5, -3]))


@pytest.mark.parametrize("is_set", [True, False])
def test_a_variable_starts_at_0_or_as_call_once_leaves_it_and_carries_over(t, is_set):
    def handle():
        return t.operator("VAR_HANDLE", [], t.tensor([], object), "VarHandle", sharedName="ring")

    if is_set:
        t.operator("ASSIGN_VARIABLE", [handle(), t.tensor([3], zero=-9, data=[7, 8, 9])], [])
        t.operator("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=t.close_subgraph())
    x, ring = t.input([1], zero=-9), handle()
    old = t.operator("READ_VARIABLE", [ring], t.like(x, [3]))
    y = t.operator("CONCATENATION", [old, x], t.like(x, [4]), "Concatenation")
    kept = t.operator("SLICE", [y, t.integers([1]), t.integers([3])], t.like(x, [3]))
    t.operator("ASSIGN_VARIABLE", [ring, kept], [])
    t.check(y, runs=5)


@pytest.mark.parametrize(
    "build", [lstm, lambda t: convolve(t, convolve(t, images(t), True), False)]
)
def test_damage_is_never_a_crash(t, build):
    model, packed = t.save([build(t)]), t.folder / "model.qmote"
    qmote("pack", model, "-o", packed)
    errors = 0
    for path in (model, packed):
        whole = path.read_bytes()
        for _ in range(150):
            damaged = bytearray(whole)
            # The records of both formats lie at the ends of the file.
            for _ in range(3):
                damaged[t.between(-400, 400)] = t.pick(0, 1, 3, 128, 255)
            if path == packed:
                damaged[12:16] = zlib.crc32(damaged[16:]).to_bytes(4, "little")
            path.write_bytes(damaged)
            work = 2**31 + 2**14 * len(damaged)
            errors += bool(attempt("bench", path, "--iterations=1", f"--work-limit={work}"))
    assert 30 < errors < 300


def test_the_inputs_of_an_old_concatenation_take_its_scale(t):
    a = t.input([200], np.uint8, (0, 60), scale=0.5, zero=10)
    b = t.input([50], np.uint8, scale=0.25, zero=30)
    y = t.operator("CONCATENATION", [a, b], t.like(b, [250]), "Concatenation")
    t.check(y, reference=lambda a, b: np.concatenate([2 * a + 10, b]))


def test_elu_of_tiny_values_rounds_as_in_tflite_micro(t):
    x = t.input([3000], scale=1e-6, zero=100)
    t.check(t.operator("ELU", [x], t.tensor([3000], scale=1.1e-6, zero=100)))


def test_relu6_takes_its_codes_to_the_scale_of_its_output(t):
    x = t.input([500], scale=0.25, zero=3)
    y = t.operator("RELU6", [x], t.tensor([500], scale=0.125, zero=-128))
    t.check(y, reference=lambda x: np.int8(2 * (x.astype(int) - 3).clip(0, 24) - 128))


@pytest.mark.parametrize(("dtype", "lift"), [(np.int8, 0), (np.uint8, 128)])
def test_a_state_of_codes_starts_at_0_and_keeps_its_value(t, dtype, lift):
    x, old = (t.input([1], dtype, scale=0.5, zero=lift - 100) for _ in range(2))
    total = t.operator("ADD", [x, old], t.tensor([1], dtype, 0.25, lift + 7), "Add")
    model = t.save([total, t.operator("DEQUANTIZE", [total], t.tensor([1], np.float32))])
    feed = {f"t{x}": dtype(np.array([[2], [4], [-10]]) + lift - 100)}
    (sums,) = t.run(model, feed, 1, "--steps", f"--state=t{total}=t{old}")
    assert sums.ravel().tolist() == [1, 3, -2]


def test_any_byte_but_0_of_a_constant_is_true(t):
    x, flags = t.input([1], np.bool), t.tensor([3], np.bool, data=[0, 1, 1])
    y = t.operator("CONCATENATION", [x, flags], t.tensor([4], np.bool), "Concatenation")
    qmote("pack", t.save([y]), "-o", t.folder / "plain.qmote")
    t.buffers[-1].data = np.uint8([0, 2, 255])
    qmote("pack", t.save([y]), "-o", t.folder / "odd.qmote")
    assert (t.folder / "odd.qmote").read_bytes() == (t.folder / "plain.qmote").read_bytes()


def test_a_small_file_cannot_ask_for_millions_of_groups(t):
    groups = 100_000_000
    inputs = [t.input([1, 1, 1, groups]), t.input([groups, 1, 1, 1], zero=0), -1]
    y = t.operator("CONV_2D", inputs, t.tensor([1, 1, 1, groups]), "Conv2D", strideW=1, strideH=1)
    assert_refused(t, y, "the limit")


def test_a_small_file_cannot_ask_for_millions_of_scales(t):
    inputs = [t.input([1, 1]), t.input([100_000_000, 1], zero=0), -1]
    y = t.operator("FULLY_CONNECTED", inputs, t.tensor([1, 100_000_000]), "FullyConnected")
    assert_refused(t, y, "256 MiB")


def test_a_long_name_is_not_repeated_for_thousands_of_outputs(t):
    y = t.operator("ABS", [t.input([1])], t.tensor([1]))
    t.tensors[y].name = "n" * 100_000
    assert "16 times its size" in attempt("inspect", t.save([y] * 1000))


def test_compare_measures_what_codes_stand_for(tmp_path):
    def quantizer(name, dtype, scale, zero, dequantizes=False):
        t = Lite(0, tmp_path, np.float32)
        y = t.operator("QUANTIZE", [t.input([2])], t.tensor([2], dtype, scale, zero))
        y = t.operator("DEQUANTIZE", [y], t.tensor([2])) if dequantizes else y
        return t.save([y]).rename(tmp_path / f"{name}.tflite")

    np.save(x := tmp_path / "x.npy", np.float32([3, 4]))
    exact = quantizer("exact", np.int8, 0.5, -128)
    for other, distance, largest in [
        (quantizer("shifted", np.int8, 0.25, 7), 0, 0),
        (quantizer("unsigned", np.uint8, 1.0, 200), 0, 0),
        (quantizer("floats", np.int8, 0.5, -128, dequantizes=True), 0, 0),
        (quantizer("coarse", np.int8, 4.0, 0), 0.2, 1),
    ]:
        (gap,) = json.loads(qmote("compare", exact, other, x, "--json"))["outputs"]
        assert (gap["distance"], gap["largest_difference"]) == pytest.approx((distance, largest))
