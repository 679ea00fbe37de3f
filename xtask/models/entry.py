"""Makes the folder of a model an entry of a suite, for `cargo xtask bench --suite`.

NAME/model.onnx or NAME/model.tflite
NAME/case_0/input_I.npy, output_I.npy    an input, and what the peer makes of it
NAME/meta.json                           what the model is, and how near an output must be
"""

import argparse
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

Array = NDArray[Any]
Check = dict[str, str | float]


def relative(limit: float) -> Check:
    """A limit on the distance from the expected output, over its norm."""
    return {"kind": "relative", "limit": limit}


def requested(description: str | None, names: Iterable[str]) -> Iterator[tuple[Path, int]]:
    """The folder and the seed of each entry that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the entries go")
    parser.add_argument("only", nargs="*", help="only those whose names start with one of these")
    args = parser.parse_args()
    chosen = [name for name in names if name.startswith(tuple(args.only) or "")]
    if not chosen:
        parser.error("no model has such a name")
    for name in chosen:
        print(name, flush=True)
        (args.folder / name).mkdir(parents=True, exist_ok=True)
        yield args.folder / name, zlib.crc32(name.encode())


def onnx_runtime(model: Path, inputs: list[Array]) -> list[Array]:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Without this, its int8 products saturate on x86 CPUs that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = ort.InferenceSession(model, options)
    names = [info.name for info in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


def litert(model: Path, inputs: list[Array]) -> list[Array]:
    """With the reference kernels, since XNNPACK's int8 rounding is not exact."""
    peer = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    peer.allocate_tensors()
    for info, array in zip(peer.get_input_details(), inputs, strict=True):
        peer.set_tensor(info["index"], array)
    peer.invoke()
    return [peer.get_tensor(info["index"]) for info in peer.get_output_details()]


def complete(
    model: Path, inputs: list[Array], about: str, check: Check, options: Iterable[str] = ()
) -> None:
    """Writes the rest of the entry beside `model`. `options` are those that packing it needs."""
    peer = litert if model.suffix == ".tflite" else onnx_runtime
    (case := model.with_name("case_0")).mkdir(exist_ok=True)
    for stem, arrays in ("input", inputs), ("output", peer(model, inputs)):
        for index, array in enumerate(arrays):
            np.save(case / f"{stem}_{index}.npy", array)
    meta = {"about": about, "check": check, "options": list(options)}
    model.with_name("meta.json").write_text(json.dumps(meta, indent=1) + "\n")
