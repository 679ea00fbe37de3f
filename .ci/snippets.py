#!/usr/bin/env python3
"""Runs the manual's shell and Python snippets as they are written, and builds its Kotlin.

With no arguments it runs the snippets that need only the `qmote` that is on the PATH. Given the
reader's own files, it runs those that name them. With --installed it runs the pages that install
qmote, in a folder that has only the sample models.
Listings in Rust, C, CMake and Java are held to the files that other steps build by tests.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
ANDROID = ROOT / "bindings/android"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)

# The starts of lines that are left out, and why.
LEFT_OUT = {
    "cargo test --workspace": "the test step runs it",
    "cargo run --release -p qmote-cli": "the host step runs it",
    "cargo install --locked --git": "the installed step runs it",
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
# The README comes first, and installs what the others use.
INSTALLING = [ROOT / "README.md", ROOT / "docs/python.md"]


def run_shell(code: str, home: Path, folder: Path) -> str:
    """Runs a snippet with `home` in the place of the reader's, and returns what it printed."""
    lines = [line for line in code.splitlines() if not line.startswith(tuple(LEFT_OUT))]
    script = re.sub(r"(~|\$HOME)/", f"{home}/", "\n".join(lines))
    script = script.replace("git+URL", f"git+file://{ROOT}")
    # In the checkout, the command shares the builds of the other steps.
    environment = os.environ | {"QMOTE_SOURCES": str(ROOT) if folder == ROOT else ""}
    command = ["bash", "-eux", "-o", "pipefail", "-c", script]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, input="")


def compile_kotlin(code: str, home: Path, libraries: list[Path]) -> str:
    """Compiles lines that are meant for an activity. Returns their class path."""
    source = home / "Activity.kt"
    source.write_text(
        "import com.example.digits.DigitReader\nimport com.example.text.TextGenerator\n"
        "import android.content.res.AssetManager\nimport org.qmote.*\n"
        f"fun inActivity(assets: AssetManager, pixels: FloatArray, prompt: LongArray) {{{code}}}\n"
        "fun main(paths: Array<String>) {\n"
        "  val (asset, pixels) = paths.map { java.io.File(it) }\n"
        "  val floats = pixels.readLines().map { it.toFloat() }.toFloatArray()\n"
        "  inActivity(AssetManager(asset.name, asset, 0, false), floats, LongArray(0))\n"
        "}"
    )
    examples = [ANDROID / f"example/{name}.java" for name in ["DigitReader", "TextGenerator"]]
    java = [ANDROID / "tests/stand-ins", *examples, *([] if libraries else [ANDROID / "java"])]
    # Debian's Kotlin predates the merging of this library, which has `use`, into the standard one.
    path = ":".join(map(str, [*libraries, "/usr/share/java/kotlin-stdlib-jdk7.jar"]))
    subprocess.run(["kotlinc", "-cp", path, "-d", f"{home}/classes", source, *java], check=True)
    return f"{path}:/usr/share/java/kotlin-stdlib.jar:{home}/classes"


def run_kotlin(code: str, home: Path, folder: Path) -> str:
    """Runs them on the app's AAR and asset. Only the native library is this machine's."""
    run_shell(f"jar xf {folder}/app/libs/qmote.aar classes.jar", home, home)
    run_shell(f"qmote sdk host-jar --for models/digits.onnx -o {home}", home, folder)
    path = compile_kotlin(code, home, [home / "classes.jar", home / "qmote-host.jar"])
    stand_ins = ANDROID.glob("tests/stand-ins/**/*.java")
    subprocess.run(["javac", "-d", home / "classes", *stand_ins], check=True)
    np.savetxt(home / "pixels.txt", np.load(ROOT / "models/digit_3.npy").ravel())
    [asset] = (folder / "app/src/main/assets").iterdir()
    command = ["java", "-cp", path, "ActivityKt", str(asset), f"{home}/pixels.txt"]
    return subprocess.check_output(command, text=True)


def check(page: Path, home: Path, folder: Path, has_files: bool = False) -> int:
    """Returns the number of snippets that it ran."""
    text, printed, count = page.read_text(), "", 0
    for block in BLOCK.finditer(text):
        language, code, before = block[1], block[2], text[: block.start()]
        if any(name in code for name in READERS_FILES) != has_files:
            continue
        if language == "sh":
            printed = run_shell(code, home, folder)
            count += 1
        elif language == "python" and page in INSTALLING:
            printed = subprocess.check_output(["python", "-c", code], cwd=folder, text=True)
            count += 1
        elif language == "text" and before.endswith("```\n\n"):
            if code not in printed:
                sys.exit(f"{page.name} shows\n{code}but the commands print\n{printed}")
        elif language == "kotlin" and page in INSTALLING:
            printed = run_kotlin(code, home, folder)
        # Gradle's lines would need the Android SDK.
        elif language == "kotlin" and not before.endswith(".gradle.kts`:\n\n"):
            compile_kotlin(code, home, [])
        for shown in re.findall(r"(?:#|//) prints (.*)", code):
            if shown not in printed.splitlines():
                sys.exit(f"{page.name} says that this prints {shown}:\n{code}It prints\n{printed}")
    return count


def check_installing() -> None:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "models", Path(folder, "models"))
        if not all(check(page, Path(home), Path(folder)) for page in INSTALLING):
            sys.exit("a page has no snippet")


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
            pages = [page for page in sorted(ROOT.glob("docs/**/*.md")) if page not in INSTALLING]
            # Building its tokenizer takes minutes.
            if os.environ.get("QUICK"):
                pages.remove(ROOT / "docs/sentence-embeddings.md")
            if not sum(check(page, Path(home), ROOT, bool(given)) for page in pages):
                sys.exit("no snippet was run")
    finally:
        # The snippets write where they are run.
        for made in set(ROOT.iterdir()) - checkout:
            if made.is_dir():
                shutil.rmtree(made)
            else:
                made.unlink()


if __name__ == "__main__":
    if sys.argv[1:] == ["--installed"]:
        check_installing()
    else:
        main(sys.argv[1:])
