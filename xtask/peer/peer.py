"""Times ONNX Runtime, or for a .tflite file LiteRT with XNNPACK, for `cargo xtask bench`.

Usage: peer.py THREADS MODEL NAME=INPUT.npy...

A NAME may be a position among the inputs that are not named, and for ONNX Runtime a number may
stand for a file with one scalar.

It prints the nanoseconds that loading took. Then, for each count that it reads, it runs the model
that often and prints the median time in nanoseconds. With WITHOUT_AMX=1 in its environment, on
Linux, it runs as on a CPU that has no AMX.
"""

import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The peers ask for AMX as they load. Linux refuses if the signal stack is too small for its state.
if os.environ.get("WITHOUT_AMX") == "1":
    libc, size = ctypes.CDLL(None), 8192
    libc.malloc.restype = ctypes.c_size_t
    # A `stack_t`: its start, its flags and its size.
    if libc.sigaltstack((ctypes.c_size_t * 3)(libc.malloc(size), 0, size), None) != 0:
        sys.exit("cannot set a signal stack")

import numpy as np
from numpy.typing import NDArray

WARM_UP = 3

Inputs = dict[str, NDArray[np.generic]]
Call = Callable[[], object]

ONNX_TYPES = {"float": "float32", "double": "float64"}


def onnx_runtime(path: str, threads: int, inputs: Inputs) -> tuple[int, Call]:
    """The time to load the model, and a call that runs it."""
    # Importing a peer takes longer than a short race, so only the one that runs is imported.
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    start = time.perf_counter_ns()
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    loading = time.perf_counter_ns() - start

    types = {info.name: info.type[len("tensor(") : -1] for info in session.get_inputs()}
    unnamed = [name for name in types if name not in inputs or name.isdigit()]
    inputs = {unnamed[int(key)] if key.isdigit() else key: array for key, array in inputs.items()}
    for name, array in inputs.items():
        inputs[name] = array.astype(ONNX_TYPES.get(types[name], types[name]), copy=False)

    # With its inputs and outputs bound ahead, a call converts and allocates nothing.
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output, array in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        if isinstance(array, np.ndarray):
            binding.bind_ortvalue_output(output.name, ort.OrtValue.ortvalue_from_numpy(array))
    return loading, partial(session.run_with_iobinding, binding)


@contextmanager
def without_log() -> Iterator[None]:
    """LiteRT announces XNNPACK in the middle of the table. Its errors are also exceptions."""
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


@without_log()
def litert(path: str, threads: int, inputs: Inputs) -> tuple[int, Call]:
    """The same. Inputs go by position, and XNNPACK is LiteRT's default."""
    from ai_edge_litert.interpreter import Interpreter

    start = time.perf_counter_ns()
    interpreter = Interpreter(path, num_threads=threads)
    infos = interpreter.get_input_details()
    given = [(infos[int(position)], array) for position, array in inputs.items()]
    for info, array in given:
        if tuple(info["shape"]) != array.shape:
            interpreter.resize_tensor_input(info["index"], array.shape)
    interpreter.allocate_tensors()
    loading = time.perf_counter_ns() - start
    for info, array in given:
        interpreter.set_tensor(info["index"], array)
    return loading, interpreter.invoke


def read(text: str) -> NDArray[np.generic]:
    return np.asarray(np.load(text) if text.endswith(".npy") else json.loads(text))


def main() -> None:
    threads, path, *arguments = sys.argv[1:]
    inputs = {name: read(file) for name, file in (text.split("=", 1) for text in arguments)}
    load = litert if path.endswith(".tflite") else onnx_runtime
    loads = []
    for _ in range(WARM_UP):
        loading, run = load(path, int(threads), inputs)
        loads.append(loading)
    print(min(loads), flush=True)

    for line in sys.stdin:
        times = []
        for _ in range(WARM_UP + int(line)):
            start = time.perf_counter_ns()
            run()
            times.append(time.perf_counter_ns() - start)
        # Its idle threads spin for a while, which must not take a core from the next turn.
        time.sleep(0.05 if int(threads) > 1 else 0)
        print(round(statistics.median(times[WARM_UP:])), flush=True)


if __name__ == "__main__":
    main()
