import re
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

import qmote
from qmote._options import PackOptions


def command(*arguments):
    program = [sys.executable, "-m", "qmote"]
    return subprocess.run([*program, *arguments], capture_output=True, check=False)


def test_the_command_has_its_statuses():
    assert command("kernels").stdout.decode().split() == qmote.kernels()
    assert command("--version").stdout.decode().split() == ["qmote", metadata.version("qmote")]
    assert qmote.__version__ == metadata.version("qmote")
    assert [command(*it).returncode for it in (["run", "absent.onnx"], ["fly"])] == [1, 2]


def test_the_typed_options_are_those_of_the_command():
    text = command("pack", "-h").stdout.decode().split("Pack options:")[1]
    flags = re.findall(r"^ {6}--([\w-]+)", text, re.MULTILINE)
    assert {flag.replace("-", "_") for flag in flags} == set(PackOptions.__annotations__)


def test_calibration_takes_arrays_as_it_takes_their_file(models, tmp_path):
    source, file = models / "digits_float.onnx", models / "digits_samples.npy"
    report = qmote.pack(source, tmp_path / "a.qmote", quantize="static", samples=file)
    assert "float model" in report and qmote.inspect(tmp_path / "a.qmote")["float_macs"] == 0
    samples = np.load(file)
    for form in [samples, list(samples), {"pixels": samples}, samples.tolist()]:
        session = qmote.Session(source, quantize="static", samples=form)
        assert session.packed == (tmp_path / "a.qmote").read_bytes()
    with pytest.raises(qmote.OptionError, match=r"samples\.npy.*63") as error:
        qmote.Session(source, quantize="static", samples=samples[..., :63])
    assert "qmote-" not in str(error.value)
    with pytest.raises(qmote.OptionError, match="generator is no array"):
        qmote.Session(source, quantize="static", samples=(it for it in samples))


def test_pack_replaces_a_file_of_the_users_only_by_force(models, tmp_path):
    out = tmp_path / "digits.h"
    out.write_text("precious")
    with pytest.raises(qmote.Error, match="qmote did not write it"):
        qmote.pack(models / "digits.onnx", out, emit="c")
    assert out.read_text() == "precious"
    qmote.pack(models / "digits.onnx", out, emit="c", force=True, target="rv32imc")
    assert "digits_model_init" in out.read_text()


def test_compare_gives_the_distance_of_the_outputs(models):
    source, inputs = models / "digits_float.onnx", {"pixels": np.load(models / "digit_3.npy")}
    a, b = (qmote.Session(source, quantize=it).run(inputs)["scores"] for it in (None, "int8"))
    report = qmote.compare(source, source, inputs, quantize="int8")
    distance = np.linalg.norm(a - b) / np.linalg.norm(a)
    assert distance > 0 and report["outputs"][0]["distance"] == pytest.approx(distance, 1e-3)
    samples = np.load(models / "digits_test_pixels.npy")
    assert qmote.compare(source, source, samples=samples, quantize="int8")["same_class"] > 0.98
