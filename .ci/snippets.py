#!/usr/bin/env python3
"""Runs the manual's shell snippets as they are written, and compiles its Kotlin.

With no arguments it runs every snippet but those that need the reader's own files. Given those
files, it runs the snippets that name them, with the `qmote` that is on the PATH.
Listings in Rust, C, CMake and Java are held to the files that other steps build by tests.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)

# The starts of lines that are left out, and why.
LEFT_OUT = {
    "cargo test --workspace": "the test step runs it",
    "cargo new classifier": "`cargo xtask board check` follows the firmware guide",
    "cargo install --git URL qmote-qemu": "the same",
    "cargo run --release   ": "the same",
    "pip install onnxruntime-genai": "it brings PyTorch, which takes too long",
    "python -m onnxruntime_genai": "the same",
    "qmote pack smol/": "the same",
    "cargo run --release --manifest-path examples/text-generation": "the same",
    "rustup target add": "the set-up has added them all, also where Rust is not from rustup",
}

# What a reader brings to the section on streaming.
READERS_FILES = ["silero_vad.onnx", "windows.npy"]


def run_shell(code: str, home: Path) -> str:
    """Runs a snippet with `home` in the place of the reader's, and returns what it printed."""
    lines = [line for line in code.splitlines() if not line.startswith(tuple(LEFT_OUT))]
    script = re.sub(r"(~|\$HOME)/", f"{home}/", "\n".join(lines))
    path = f"{home}/bin:{os.environ['PATH']}"
    environment = os.environ | {"CARGO_INSTALL_ROOT": str(home), "PATH": path}
    command = ["bash", "-eux", "-o", "pipefail", "-c", script]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True, input="")


def compile_kotlin(code: str, home: Path) -> None:
    """Compiles lines that are meant for an activity, against the Java sources."""
    android, source = ROOT / "bindings/android", home / "Activity.kt"
    source.write_text(
        "import com.example.digits.DigitReader\nimport com.example.text.TextGenerator\n"
        "import android.content.res.AssetManager\nimport org.qmote.*\n"
        f"fun inActivity(assets: AssetManager, pixels: FloatArray, prompt: LongArray) {{{code}}}"
    )
    examples = [android / f"example/{name}.java" for name in ["DigitReader", "TextGenerator"]]
    java = [android / "java", android / "tests/stand-ins", *examples]
    # Debian's Kotlin predates the merging of this library, which has `use`, into the standard one.
    flags = ["-cp", "/usr/share/java/kotlin-stdlib-jdk7.jar", "-d", f"{home}/classes"]
    subprocess.run(["kotlinc", *flags, source, *java], check=True)


def check(page: Path, home: Path, has_files: bool) -> int:
    """Returns the number of shell snippets that it ran."""
    text, printed, count = page.read_text(), "", 0
    for block in BLOCK.finditer(text):
        language, code, before = block[1], block[2], text[: block.start()]
        if any(name in code for name in READERS_FILES) != has_files:
            continue
        if language == "sh":
            printed = run_shell(code, home)
            count += 1
        elif language == "text" and before.endswith("```\n\n"):
            if code not in printed:
                sys.exit(f"{page.name} shows\n{code}but the commands print\n{printed}")
        # Gradle's lines would need the Android SDK.
        elif language == "kotlin" and not before.endswith(".gradle.kts`:\n\n"):
            compile_kotlin(code, home)
    return count


def main(given: list[str]) -> None:
    # Cargo's folder stays, even if the first snippet makes it.
    checkout = {*ROOT.iterdir(), ROOT / "target"}
    for file in given:
        if (copy := ROOT / Path(file).name) in checkout:
            sys.exit(f"{copy} would be written over; move it out of the checkout")
    try:
        for file in given:
            shutil.copy(file, ROOT)
        with tempfile.TemporaryDirectory() as home:
            pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
            # Building its tokenizer takes minutes.
            if os.environ.get("QUICK"):
                pages.remove(ROOT / "docs/sentence-embeddings.md")
            if not sum(check(page, Path(home), bool(given)) for page in pages):
                sys.exit("no snippet was run")
    finally:
        # The snippets write where they are run.
        for made in set(ROOT.iterdir()) - checkout:
            if made.is_dir():
                shutil.rmtree(made)
            else:
                made.unlink()


if __name__ == "__main__":
    main(sys.argv[1:])
