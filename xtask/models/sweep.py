# mypy: disable-error-code="import-not-found"
"""Writes models of one operator over odd shapes, in float ONNX and int8 TFLite, as a suite."""

import sys
from pathlib import Path

# The differential tests have the builders of both formats.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/differential"))

import entry
import numpy as np
import sweep_onnx
import sweep_tflite
from harness import Graph
from sweep_case import Case
from tflite_harness import Lite


def write_onnx(case: Case, folder: Path, seed: int) -> None:
    graph = Graph(seed, folder)
    model = graph.save([case.build(graph)])
    inputs = list(graph.feed(max).values())
    entry.complete(model, inputs, f"One ONNX operator: {case.name}", entry.relative(1e-4))


def write_tflite(case: Case, folder: Path, seed: int) -> None:
    lite = Lite(seed, folder, np.int8)
    model = lite.save([case.build(lite)])
    inputs = [lite.sample(tensor, span) for tensor, span in lite.inputs]
    # qmote has TFLite Micro's bits, and LiteRT rounds a few operators in another way.
    entry.complete(model, inputs, f"One TFLite operator: {case.name}", {"kind": "near", "limit": 1})


def main() -> None:
    writers = {f"{case.name}_onnx": (write_onnx, case) for case in sweep_onnx.CASES}
    writers |= {f"{case.name}_int8": (write_tflite, case) for case in sweep_tflite.CASES}
    for folder, seed in entry.requested(__doc__, writers):
        write, case = writers[folder.name]
        write(case, folder, seed)


if __name__ == "__main__":
    main()
