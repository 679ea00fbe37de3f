"""Times a call from Python in qmote and in ONNX Runtime, on models that do almost no work."""

import os
import timeit
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx.parser
import onnxruntime

import qmote

CALLS, TURNS = 5000, 21
NEGATION = """<ir_version: 9, opset_import: ["" : 20]>
graph (float[1, 64] pixels) => (float[1, 64] y) { y = Neg(pixels) }"""


def main() -> None:
    models = {
        "One `Neg` of 64 floats": onnx.parser.parse_model(NEGATION).SerializeToString(),
        "`digits.onnx`": (Path(__file__).parents[2] / "models/digits.onnx").read_bytes(),
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    inputs = {"pixels": np.ones((1, 64), np.float32)}
    print("| Model | qmote, µs | ONNX Runtime, µs | Lead |\n|---|--:|--:|--:|")
    for name, model in models.items():
        peer = onnxruntime.InferenceSession(model, options)
        calls = [partial(qmote.Session(model).run, inputs), partial(peer.run, None, inputs)]
        turns = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(TURNS)]
        own, other = np.median(turns, axis=0) / CALLS * 1e6
        print(f"| {name} | {own:.2f} | {other:.2f} | {other / own:.1f}× |")


if __name__ == "__main__":
    main()
