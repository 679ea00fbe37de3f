#!/usr/bin/env python3
"""Holds TFLite models on emulated boards to their bits, their lead over TFLite Micro, and limits.

Usage: tflite-micro.py BOARD_TOOL CORPUS [--m4-table | --budgets]. With a flag it prints only the
table of limits on M4, or that of arenas. docs/performance-cortex-m.md has the method.
"""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# The least that CMSIS-NN's instruction count over ours may be.
LEADS = {"m0": 1.2, "m4": 1.4, "m55": 1.15}

# TFLite Micro with CMSIS-NN: instructions on each of those cores, then code and arena on M4.
PEER = {
    "hello_world_int8": (None, 3_498, None, 27_856, 772),
    "ad_int8": (1_762_624, 582_250, 63_302, 27_856, 2_580),
    "micro_speech": (2_572_975, 1_494_943, 837_245, 46_780, 6_836),
    "resnet8_int8": (97_578_969, 29_875_425, 4_422_347, 52_916, 54_996),
    "kws_int8": (25_021_867, 7_847_238, 1_696_914, 56_296, 22_820),
    "vww_int8": (74_775_130, 24_720_167, 6_034_847, 56_296, 100_708),
    "person_detect": (71_344_130, 23_526_492, 5_986_183, 46_328, 82_308),
}
# Its few instructions are mostly overhead, so it has a limit below and no lead to keep.
TINY = "hello_world_int8"
MOST_CODE = {"ad_int8": 14_000, "kws_int8": 26_440}
# The largest arena by default, and a budget that it must also fit.
ARENAS = {
    "kws_int8": (10_000, 7_000),
    "resnet8_int8": (36_000, 20_000),
    "vww_int8": (42_000, 32_000),
    "person_detect": (42_000, 20_000),
}
# The most instructions within that budget, over those by default.
MOST_COST_OF_BUDGET = 1.15

MOST_INSTRUCTIONS_ON_M4 = {
    "tflite/hello_world_int8": 3_498,
    "tflite/kws_int8": 3_600_000,
    "tflite/vww_int8": 8_500_000,
    "speed/late_batch_norm_int8": 7_500_000,
    "speed/prelu_landmarks_int8": 24_000_000,
    "speed/mobilenet_v1_uint8": 26_000_000,
    "speed/squeeze_excite_int8": 37_000_000,
}

# The multiply-adds of models as their files have them, and the most instructions for each on RISC-V.
MULTIPLY_ADDS = {"kws_int8": 2_656_768, "resnet8_int8": 12_501_632, "vww_int8": 7_489_664}
MOST_ON_RISCV = 3.5


@functools.cache
def measure(tool: str, core: str, entry: Path, *options: str) -> tuple[dict[str, int], bool]:
    """The board's report, and whether the output is the expected one."""
    with tempfile.TemporaryDirectory() as out:
        files = [str(entry / "model.tflite"), str(entry / "case_0/input_0.npy"), *options]
        report = json.loads(subprocess.check_output([tool, core, "run", *files, "-o", out]))
        got, want = (np.load(Path(folder, "output_0.npy")) for folder in (out, entry / "case_0"))
        return report, np.array_equal(got, want)


def against_peer(tool: str, corpus: str) -> int:
    """Prints each model's report on each core, and counts the broken promises."""
    failures = 0
    for name, (*counts, peer_code, peer_arena) in PEER.items():
        entry = Path(corpus, "tflite", name)
        for (core, lead), count in zip(LEADS.items(), counts, strict=True):
            if count is None:
                continue
            report, is_exact = measure(tool, core, entry)
            ratio = count / report["instructions"]
            promises = {"bits": is_exact, "instructions": name == TINY or ratio >= lead}
            promises["stack"] = report["stack_bytes"] <= report["stack_bound"]
            if core == "m4":
                code, arena = report["code_bytes"], report["arena_bytes"]
                peer_flash = peer_code + (entry / "model.tflite").stat().st_size
                promises["code"] = code <= MOST_CODE.get(name, 28_000)
                promises["flash"] = code + report["model_bytes"] < peer_flash
                promises["arena"] = arena <= ARENAS.get(name, (peer_arena - 1,))[0]
            broken = [promise for promise, is_kept in promises.items() if not is_kept]
            print(f"{name} on {core}: {ratio:.2f} times fewer instructions; {report}", flush=True)
            if broken:
                print(f"FAILED: {', '.join(broken)}")
            failures += len(broken)
    return failures


def m4_table(tool: str, corpus: str) -> int:
    """Prints the instructions on M4 beside their limits, and counts the rows that fail."""
    failures = 0
    print("| Model | Instructions | At most | Code |\n|---|--:|--:|--:|")
    for path, limit in MOST_INSTRUCTIONS_ON_M4.items():
        entry = Path(corpus, path)
        report, is_exact = measure(tool, "m4", entry)
        count, code = report["instructions"], report["code_bytes"]
        broken = " FAILED: bits" * (not is_exact) + " FAILED: instructions" * (count > limit)
        broken += " FAILED: stack" * (report["stack_bytes"] > report["stack_bound"])
        print(f"| `{entry.name}` | {count:,} | {limit:,} | {code:,} |{broken}", flush=True)
        failures += bool(broken)
    return failures


def budgets(tool: str, corpus: str) -> int:
    """Prints the arena and the instructions of each schedule on M4, and counts those that fail."""
    failures = 0
    print("| Model | Schedule | Arena | Instructions | File |\n|---|---|--:|--:|--:|")
    for name, (_, budget) in ARENAS.items():
        entry = Path(corpus, "tflite", name)
        most = MOST_COST_OF_BUDGET * measure(tool, "m4", entry)[0]["instructions"]
        for ram in (1_000_000, None, budget):
            options = ("--ram", str(ram)) if ram else ()
            report, is_exact = measure(tool, "m4", entry, *options)
            arena, count = report["arena_bytes"], report["instructions"]
            holds = is_exact and arena <= (ram or arena) and count <= most
            cells = f"{arena:,} | {count:,} | {report['model_bytes']:,}"
            print(f"| `{name}` | {ram or 'default'} | {cells} |{'' if holds else ' FAILED'}")
            failures += not holds
    return failures


def riscv(tool: str, corpus: str) -> int:
    """Prints the instructions for each multiply-add on RISC-V, and counts the models that fail."""
    failures = 0
    for name, multiply_adds in MULTIPLY_ADDS.items():
        report, is_exact = measure(tool, "rv32imc", Path(corpus, "tflite", name))
        each = report["instructions"] / multiply_adds
        holds = (
            is_exact and each <= MOST_ON_RISCV and report["stack_bytes"] <= report["stack_bound"]
        )
        print(f"{name} on rv32imc: {each:.2f} a multiply-add; {report}{'' if holds else ' FAILED'}")
        failures += not holds
    return failures


def main(arguments: list[str]) -> int:
    match arguments:
        case [tool, corpus]:
            parts = (against_peer, m4_table, budgets, riscv)
            return int(sum(part(tool, corpus) for part in parts) > 0)
        case [tool, corpus, "--m4-table"]:
            return int(m4_table(tool, corpus) > 0)
        case [tool, corpus, "--budgets"]:
            return int(budgets(tool, corpus) > 0)
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
