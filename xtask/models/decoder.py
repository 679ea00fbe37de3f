"""Measures a decoder beside ONNX Runtime's 4-bit form: its size, its speed and its perplexity.

    decoder.py QMOTE FLOAT INT4 TEXT

FLOAT and INT4 are the folders that onnxruntime-genai's builder writes. Both sides use one thread, and
take turns. ONNX Runtime writes its cache in place, as onnxruntime-genai has it do.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

CONTEXT = 2048
TOKENS_IN_TURN = 20
WINDOW = 512

Ids = NDArray[np.int64]


class Peer:
    """ONNX Runtime, with one buffer for each past and its present."""

    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self.binding = self.session.io_binding()
        config = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        shape = (1, config["num_key_value_heads"], CONTEXT, config["head_size"])
        self.caches = []
        for present in self.session.get_outputs()[1:]:
            self.caches.append(np.full(shape, 0, np.float32))
            value = onnxruntime.OrtValue.ortvalue_from_numpy(self.caches[-1])
            past = present.name.replace("present", "past_key_values")
            self.binding.bind_ortvalue_input(past, value)
            self.binding.bind_ortvalue_output(present.name, value)

    def run(self, ids: Ids, past: int) -> float:
        """The seconds that these tokens take, after so many."""
        self.binding.bind_cpu_input("input_ids", ids)
        self.binding.bind_cpu_input("attention_mask", np.ones((1, past + ids.size), np.int64))
        self.binding.bind_output("logits")
        start = time.perf_counter()
        self.session.run_with_iobinding(self.binding)
        return time.perf_counter() - start

    def logits(self, ids: Ids) -> NDArray[np.float32]:
        self.run(ids[None], 0)
        return np.array(self.binding.get_outputs()[-1].numpy()[0])


class Ours:
    """A packed model, through the command."""

    def __init__(self, qmote: Path, source: Path, packed: Path, *options: str) -> None:
        self.qmote, self.packed, self.ids = qmote, packed, packed.with_suffix(".npy")
        self.call("pack", source / "model.onnx", "-o", packed, f"--context={CONTEXT}", *options)

    def call(self, *arguments: str | Path) -> str:
        return subprocess.check_output([self.qmote, *arguments], text=True)

    def time(self, ids: Ids, past: int, runs: int) -> float:
        np.save(self.ids, ids)
        counts = [f"--past={past}", f"--iterations={runs}"]
        report = json.loads(self.call("bench", self.packed, self.ids, "--json", *counts))
        return float(report["median_ns"]) / 1e9

    def logits(self, ids: Ids) -> NDArray[np.float32]:
        np.save(self.ids, ids.reshape(-1, 1, 1))
        self.call("run", self.packed, self.ids, "--steps", "-o", self.packed.parent)
        return np.array(np.load(self.packed.parent / "output_0.npy")[:, 0, 0])


def perplexity(model: Peer | Ours, windows: Ids) -> float:
    losses = []
    for ids in windows:
        logits = model.logits(ids)[:-1]
        logits -= logits.max(axis=1, keepdims=True)
        chosen = logits[np.arange(len(logits)), ids[1:]]
        losses.append(np.log(np.exp(logits).sum(axis=1)) - chosen)
    return float(np.exp(np.mean(losses, dtype=np.float64)))


def bandwidth(size: int) -> float:
    """The bytes a second at which one core reads a buffer of this size, at best."""
    values, times = np.ones(size // 4, np.float32), []
    for _ in range(20):
        for read in (values.max, lambda: values @ values):
            start = time.perf_counter()
            read()
            times.append(time.perf_counter() - start)
    return size / min(times)


def race(ours: Ours, peer: Peer, text: Ids, rounds: int) -> None:
    size = ours.packed.stat().st_size
    each_token = sum(cache.nbytes for cache in peer.caches) // CONTEXT
    print("| Work | qmote | ONNX Runtime | Lead | Of the bandwidth |\n|---|--:|--:|--:|--:|")
    for count, past in [(1, 30), (1, 1000), (30, 0), (1000, 0)]:
        ids, runs, turns = text[None, :count], TOKENS_IN_TURN if count < 100 else 2, []
        for _ in range(rounds):
            peer.run(text[None, : max(past, count)], 0)
            theirs = [peer.run(ids, past and past + step) for step in range(runs)]
            turns.append((ours.time(ids, past, runs), median(theirs)))
        own, other = (median(times) * 1e3 for times in zip(*turns, strict=True))
        lead = median(theirs / own for own, theirs in turns)
        name, share = f"A prompt of {count}", ""
        if past:
            read = size + past * each_token
            best = bandwidth(read)
            name, share = (
                f"A token after {past}",
                f"{read / own * 1e3 / best:.0%} of {best / 1e9:.0f} GB/s",
            )
        print(f"| {name} | {own:.2f} ms | {other:.2f} ms | {lead:.2f} | {share} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["qmote", "float", "int4", "text"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="turns for each time")
    parser.add_argument(
        "--windows", type=int, default=16, help=f"of {WINDOW} tokens, for the perplexity"
    )
    args = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(args.int4 / "tokenizer.json"))
    text = np.array(tokenizer.encode(args.text.read_text(encoding="utf-8")).ids, np.int64)
    with tempfile.TemporaryDirectory() as folder:
        peer = Peer(args.int4)
        ours = Ours(args.qmote, args.float, Path(folder, "own.qmote"), "--quantize=int4")
        if args.rounds:
            race(ours, peer, text, args.rounds)
        if args.windows:
            windows = text[: len(text) // WINDOW * WINDOW].reshape(-1, WINDOW)
            windows = windows[:: max(len(windows) // args.windows, 1)][: args.windows]
            imported = Ours(args.qmote, args.int4, Path(folder, "imported.qmote"))
            forms: list[tuple[str, Peer | Ours, Path]] = [
                ("Float, in ONNX Runtime", Peer(args.float), args.float / "model.onnx.data"),
                ("Its 4-bit form", peer, args.int4 / "model.onnx.data"),
                ("That form in qmote", imported, imported.packed),
                ("`--quantize int4`", ours, ours.packed),
            ]
            print("\n| Model | Bytes | Perplexity |\n|---|--:|--:|")
            for name, model, file in forms:
                print(f"| {name} | {file.stat().st_size:,} | {perplexity(model, windows):.2f} |")


if __name__ == "__main__":
    main()
