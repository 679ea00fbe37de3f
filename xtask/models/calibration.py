"""Measures `--quantize static` beside each format's own converter, given the same samples.

    calibration.py QMOTE CORPUS SPEECH TEXT OUT

SPEECH is a folder of WAV files. OUT gets a folder for each model, with its samples and both results.
The float model and the converter's file run in their format's own runtime.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from calibration_cases import Case, Inputs, cases
from numpy.typing import NDArray
from onnxruntime import quantization


def each(inputs: Inputs) -> Iterator[Inputs]:
    for values in zip(*inputs.values(), strict=True):
        yield {name: value[np.newaxis] for name, value in zip(inputs, values, strict=True)}


def convert(case: Case, out: Path) -> None:
    """With the settings that the converters' manuals advise."""
    if case.model.suffix == ".tflite":
        from tensorflow.lite.python import convert
        from tensorflow.lite.python.optimize import calibrator

        measured = calibrator.Calibrator(
            calibrator.add_intermediate_tensors(case.model.read_bytes())
        )
        ranges = measured.calibrate(lambda: ([*it.values()] for it in each(case.samples)))
        out.write_bytes(convert.mlir_quantize(ranges))
        return

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        samples = each(case.samples)

        def get_next(self) -> Inputs | None:
            return next(self.samples, None)

    import onnx

    # Scales for each channel need opset 13.
    model = onnx.load(case.model)
    if model.opset_import[0].version < 13:
        model.ir_version = 7
        weights = {it.name for it in model.graph.initializer}
        inputs = [it for it in model.graph.input if it.name not in weights]
        model.graph.ClearField("input")
        model.graph.input.extend(inputs)
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, out)
    quantization.quant_pre_process(out, out, skip_symbolic_shape=True)
    quantization.quantize_static(out, out, Reader(), per_channel=True)


def run_in_peer(model: Path, inputs: Inputs) -> NDArray[Any]:
    """The first output for each sample."""
    if model.suffix == ".onnx":
        session = onnxruntime.InferenceSession(model)
        return np.array([session.run(None, sample)[0] for sample in each(inputs)])
    import tensorflow as tf

    interpreter, results = tf.lite.Interpreter(str(model)), []
    interpreter.allocate_tensors()
    for sample in each(inputs):
        interpreter.reset_all_variables()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], *sample.values())
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return np.array(results)


def measure(qmote: Path, case: Case, folder: Path) -> float:
    """Prints a row of the table, and returns its ratio."""

    def call(*arguments: str | Path) -> str:
        return subprocess.check_output([qmote, *arguments], text=True)

    def distance(results: NDArray[Any]) -> float:
        return float(np.linalg.norm(results.ravel() - exact.ravel()) / np.linalg.norm(exact))

    folder.mkdir(exist_ok=True)
    theirs, ours = folder / f"converted{case.model.suffix}", folder / "static.qmote"
    for name, inputs in [("samples", case.samples), ("judged", case.judged)]:
        np.save(folder / name, next(iter(inputs.values())))
    convert(case, theirs)
    exact = run_in_peer(case.model, case.judged)
    converted = distance(run_in_peer(theirs, case.judged))

    distances, seconds = {}, {}
    for kind in ["static16", "static"]:
        start = time.perf_counter()
        call(
            "pack", case.model, "--quantize", kind, "--samples", folder / "samples.npy", "-o", ours
        )
        seconds[kind] = time.perf_counter() - start
        compared = call("compare", case.model, ours, "--samples", folder / "judged.npy", "--json")
        distances[kind] = json.loads(compared)["outputs"][0]["distance"]
    ratio: float = distances["static"] / converted
    float_macs = json.loads(call("inspect", ours, "--json"))["float_macs"]
    print(
        f"| `{case.name}` | {converted:.4f} | {distances['static']:.4f} | {ratio:.2f} "
        f"| {distances['static16']:.4f} | {float_macs:,} | {seconds['static']:.1f} |",
        flush=True,
    )
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["qmote", "corpus", "speech", "text", "out"]:
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    print("| Model | Converter | `static` | Ratio | `static16` | Float MACs | Seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    made = cases(args.corpus, args.speech, args.text, args.out)
    ratios = [measure(args.qmote, case, args.out / case.name) for case in made]
    print(f"\nThe geometric mean of the ratios is {geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main()
