"""Builds a graph, and compares qmote's result on it with ONNX Runtime's."""

import json
import os
import subprocess
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

QMOTE = os.environ.get("QMOTE", Path(__file__).parents[2] / "target/release/qmote")
SEEDS = range(int(os.environ.get("SEEDS", "12")))


def qmote(*arguments):
    done = subprocess.run(
        [QMOTE, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def instructions(model):
    """The operator of each instruction. `inspect` gives the bands of a layer only one row."""
    layers = json.loads(qmote("inspect", model, "--json"))["operators"]
    return [layer["operator"] for layer in layers for _ in range(layer["instructions"])]


class Dice:
    """Seeded choices, and a folder to run qmote in."""

    def __init__(self, seed, folder):
        self.random = np.random.default_rng(seed)
        self.folder = folder

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def flip(self):
        return self.pick(False, True)

    def values(self, shape, dtype=np.float32, low=-2, high=2):
        if np.issubdtype(dtype, np.floating):
            return self.random.uniform(low, high, shape).astype(dtype)
        return self.random.integers(low, high + 1, shape).astype(dtype)

    def run(self, model, feed, count, *options):
        for name, value in feed.items():
            np.save(self.folder / f"{name}.npy", value)
        files = [f"{name}={self.folder / name}.npy" for name in feed]
        qmote("run", model, *files, "-o", self.folder, *options)
        return [np.load(self.folder / f"output_{index}.npy") for index in range(count)]

    @staticmethod
    def assert_agree(result, expected, limit, margin=0):
        """Integers are equal, and floats within `limit` of the largest one, plus `margin`."""
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        if np.issubdtype(expected.dtype, np.floating):
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            np.testing.assert_allclose(result, expected, rtol=0, atol=limit * largest + margin)
        else:
            np.testing.assert_array_equal(result, expected)


class Graph(Dice):
    """A random model. A dimension given by name varies between the runs of one packed file."""

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.opset = 20
        self.nodes, self.constants, self.inputs = [], [], []
        self.ranges, self.declared = {}, {}
        self.names = (f"v{index}" for index in range(10_000))

    def dimension(self, low, high):
        """A size, or the name of one that varies."""
        if self.flip():
            return self.between(low, high)
        name = f"n{len(self.ranges)}"
        self.ranges[name] = (low, high)
        return name

    def input(self, shape, dtype=np.float32, low=-2, high=2):
        self.inputs.append((name := next(self.names), shape, dtype, low, high))
        return name

    def constant(self, value, dtype=None):
        name = next(self.names)
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, value):
        return self.constant(value, np.int64)

    def number(self, value):
        return self.constant(value, np.float32)

    def weights(self, *shape, spread=1.0):
        return self.constant(self.values(shape, low=-spread, high=spread))

    def node(self, operator, *inputs, outputs=None, **attributes):
        domain, _, operator = operator.rpartition(".")
        names = [next(self.names) for _ in range(outputs or 1)]
        self.nodes.append(helper.make_node(operator, inputs, names, domain=domain, **attributes))
        return names if outputs else names[0]

    def save(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for name, shape, t, *_ in self.inputs
        ]
        outputs = [
            self.declared.get(it) or helper.make_empty_tensor_value_info(it) for it in outputs
        ]
        graph = helper.make_graph(self.nodes, "graph", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        opsets.append(helper.make_opsetid("ai.onnx.ml", 1))
        path = self.folder / "model.onnx"
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
        return path

    def feed(self, choose):
        """A value for each input, with the sizes that `choose` picks between their ends."""
        sizes = {name: choose(*ends) for name, ends in self.ranges.items()}
        return {
            name: self.values([sizes.get(size, size) for size in shape], *rest)
            for name, shape, *rest in self.inputs
        }

    def check(self, *outputs, **settings):
        self.check_file(self.save(outputs), len(outputs), **settings)

    def check_file(self, model, count, options=(), limit=2e-5, margin=0, lengths=()):
        """Outputs agree, and all kernels give equal bits. `lengths` are further sizes to try."""
        packed = self.folder / "model.qmote"
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.intra_op_num_threads, settings.log_severity_level = 1, 3
        peer = onnxruntime.InferenceSession(model, settings)

        used = {size for _, shape, *_ in self.inputs for size in shape}
        ranges = {name: ends for name, ends in self.ranges.items() if name in used}
        bounds = [f"--dim={name}=..{high}" for name, (_, high) in ranges.items()]
        qmote("pack", model, "-o", packed, *bounds, *options)
        further = [lambda *_, size=size: size for size in lengths]
        for choose in (max, min, self.between, *further) if ranges else (max,):
            feed = self.feed(choose)
            results = self.run(packed, feed, count, "--threads=2")
            plain = self.run(packed, feed, count, "--kernels=portable")
            for result, same, expected in zip(results, plain, peer.run(None, feed), strict=True):
                assert result.tobytes() == same.tobytes()
                self.assert_agree(result, expected, limit, margin)
