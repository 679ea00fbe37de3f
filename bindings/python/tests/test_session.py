import subprocess
import sys
import threading
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qmote

PAIR = "(float[n, 2] a, float[n, 2] b) => (float[n, 2] y) { y = Sub(a, b) }"
TOTAL = """(float[2] x, float[2] total) => (float[2] debt, float[2] next) {
    next = Add(total, x)
    debt = Neg(next)
}"""


def command(*arguments):
    subprocess.run([sys.executable, "-m", "qmote", *arguments], check=True, capture_output=True)


def test_every_form_of_a_model_gives_the_bits_of_the_command(models, tmp_path):
    source, pixels = models / "digits.onnx", np.load(models / "digit_3.npy")
    command("run", source, models / "digit_3.npy", "-o", tmp_path)
    expected = np.load(tmp_path / "output_0.npy")
    assert expected.argmax() == 3
    packed = tmp_path / "-digits.qmote"
    packed.write_bytes(qmote.Session(source).packed)
    for model in [source, str(source), source.read_bytes(), packed, packed.read_bytes()]:
        for kernels in qmote.kernels():
            session = qmote.Session(model, kernels=kernels, threads=2)
            outputs = session.run({"pixels": pixels})
            assert (session.kernels, session.threads, list(outputs)) == (kernels, 2, ["scores"])
            np.testing.assert_array_equal(outputs["scores"], expected, strict=True)


def test_an_array_in_any_layout_gives_the_same_result(graph):
    session = qmote.Session(graph(PAIR), dim={"n": "..4"})
    a, zeros = np.arange(6, dtype=np.float32).reshape(3, 2), np.zeros((3, 2), np.float32)
    misaligned = np.frombuffer(b"x" + a.tobytes(), np.float32, offset=1).reshape(3, 2)
    strided = np.repeat(a, 2, axis=1)[:, ::2]
    forms = [np.asfortranarray(a), a.astype(">f4"), a.astype(float), misaligned, strided]
    for form in [*forms, a.tolist(), a.astype(int).tolist(), list(a)]:
        np.testing.assert_array_equal(session.run({"b": zeros, "a": form})["y"], a, strict=True)
    assert session.run({0: a[:0], 1: a[:0]})["y"].shape == (0, 2)


@pytest.mark.parametrize(
    "name", ["float", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"]
)
@pytest.mark.parametrize("shape", [(), (2, 1)])
def test_every_type_goes_in_and_out(graph, name, shape):
    tensor = f"{name}{list(shape) if shape else ''}"
    session = qmote.Session(graph(f"({tensor} x) => ({tensor} y) {{ y = Identity(x) }}"))
    x = np.ones(shape, "float32" if name == "float" else name)
    assert session.inputs[0].dtype == x.dtype
    np.testing.assert_array_equal(session.run({"x": x})["y"], x, strict=True)


def test_outputs_are_the_callers_own(graph):
    session = qmote.Session(graph(PAIR), dim={"n": 1})
    first = session.run({"a": [[5, 5]], "b": [[1, 2]]})["y"]
    session.run({"a": [[0, 0]], "b": [[0, 0]]})
    del session
    assert first.tolist() == [[4, 3]] and first.flags.writeable


def test_state_lasts_until_a_reset(graph):
    session = qmote.Session(graph(TOTAL), state={"next": "total"})
    assert [session.run({"x": [1, 2]})["debt"][1] for _ in range(3)] == [-2, -4, -6]
    session.reset()
    assert session.run({"x": [1, 2]})["debt"][1] == -2


def test_tensors_describe_themselves(models, graph):
    [a, _] = qmote.Session(graph(PAIR), dim={"n": "..4"}).inputs
    assert a == ("a", None, np.float32, (4, 2), ("n", None), None, None)
    [scores] = qmote.Session(models / "digits.tflite").outputs
    assert (scores.dtype, scores.scale, scores.zero_point) == (np.int8, 1 / 256, -128)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"a": [[1, 2]]}, "input 'b' is not given"),
        ({"a": [[1, 2]], "c": [[1, 2]]}, "no input 'c'; it has 'a', 'b'"),
        ({"a": [[1, 2]], 0: [[1, 2]]}, "given twice"),
        ({"a": [[1, 2]], "b": np.ones((1, 2), np.uint8)}, "holds float32, not uint8; dequantize"),
        ({"a": [[1, 2]], "b": [[1, 2]] * 2}, "needs size 1 on axis 0, not 2"),
        ({"a": [[1, 2]] * 5}, "packed for at most 4"),
        ({"a": [[1, 2], [3]]}, "no array"),
        ({-1: [[1, 2]]}, "no input -1"),
        ({"a": None}, "not object"),
    ],
)
def test_a_bad_input_is_named_and_leaves_nothing_behind(graph, inputs, words):
    session = qmote.Session(graph(PAIR), dim={"n": "..4"})
    with pytest.raises(qmote.InputError, match=words):
        session.run(inputs)
    with pytest.raises(qmote.InputError, match="input 'a' is not given"):
        session.run({"b": [[1, 2]]})
    assert session.run({"b": [[1, 2]] * 3, "a": [[3, 3]] * 3})["y"].tolist() == [[2, 1]] * 3


def test_numbers_that_do_not_fit_are_refused(models):
    session = qmote.Session(models / "digits.tflite")
    for value, words in [(300, "not int64"), (0.5, "quantize the array with scale")]:
        with pytest.raises(qmote.InputError, match=words):
            session.run({"pixels": [[value] * 64]})


def test_each_cause_has_its_exception(models, graph):
    digits, packed = models / "digits.onnx", qmote.Session(models / "digits.onnx").packed
    cases = [
        (FileNotFoundError, "absent.onnx", "absent.onnx", {}),
        (qmote.ModelError, "^model: ", b"no model", {}),
        (qmote.ModelError, "cut short", packed[:-8], {}),
        (qmote.ModelError, "Det", graph("(float[2, 2] x) => (float y) { y = Det(x) }"), {}),
        (qmote.OptionError, "--dim n=", graph(PAIR), {}),
        (qmote.OptionError, "int8, int4", digits, {"quantize": "int3"}),
        (qmote.OptionError, "no kernel set", digits, {"kernels": "abacus"}),
        (qmote.Error, "already packed", packed, {"quantize": "int8"}),
        (TypeError, "no option 'quantise'; did you mean 'quantize'", digits, {"quantise": "int8"}),
    ]
    for exception, words, model, options in cases:
        with pytest.raises(exception, match=words):
            qmote.Session(model, **options)


def test_a_stream_gives_the_results_of_the_command_however_it_is_cut(models, tmp_path):
    model, sound = models / "word.tflite", models / "word.wav"
    command("run", model, sound, "--audio=micro-wake-word", "--stride=4", "-o", tmp_path)
    with wave.open(str(sound)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    session = qmote.Session(model, audio="micro-wake-word", stride=4, frequencies=(125, 7500))
    assert (session.audio.sample_rate, session.audio.interval) == (16000, 640)
    for blocks in [[samples], np.array_split(samples[:, None], 77)]:
        results = [it["probability"] for block in blocks for it in session.listen(block)]
        np.testing.assert_array_equal(results, np.load(tmp_path / "output_0.npy"))
        session.reset()
    for bad, words in [(samples / 32768, "not float64"), (samples.reshape(-1, 2), "one channel")]:
        with pytest.raises(qmote.InputError, match=words):
            session.listen(bad)


def test_another_thread_runs_during_a_run(models):
    session, features = qmote.Session(models / "keywords.tflite"), np.zeros((1, 49, 10, 1), np.int8)
    session.run({0: features})
    gate, seen, interval = threading.Lock(), [], sys.getswitchinterval()
    gate.acquire()
    # With this interval, the interpreter never takes the GIL from a thread.
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=lambda: seen.append(gate.acquire())).start()
        gate.release()
        assert any(session.run({0: features}) and seen for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)


def test_threads_that_share_a_session_get_their_own_results(graph):
    session = qmote.Session(graph(PAIR), dim={"n": 1})
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: session.run({"a": [[x, x]], "b": [[0, 1]]}), range(2000))
        assert [it["y"][0, 0] for it in results] == list(range(2000))


def test_a_forked_child_runs_and_ends_without_the_threads(models):
    program = f"""import os, sys, numpy, qmote
session = qmote.Session({str(models / "keywords.tflite")!r}, threads=3)
if os.fork() == 0:
    session.run({{0: numpy.zeros((1, 49, 10, 1), "int8")}})
    del session
else:
    sys.exit(os.wait()[1])"""
    done = subprocess.run(
        [sys.executable, "-Wignore", "-c", program], capture_output=True, check=True
    )
    assert done.stderr == b""
