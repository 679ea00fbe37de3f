#!/usr/bin/env python3
"""Compares the public Rust and Java APIs with their snapshots in .ci/api; `--update` rewrites those.

Run `cargo doc --workspace --no-deps` first. The C header and the command's flags have tests of
their own.
"""

import difflib
import html
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
DECLARATION = re.compile(
    r'<pre class="rust item-decl">(.*?)</pre>|<h[34] class="code-header">(.*?)</h[34]>', re.DOTALL
)
# No program on stable Rust can name these, and they change with the compiler.
UNSTABLE = re.compile(r"\b(Freeze|UnsafeUnpin|StructuralPartialEq) for ")


def rust_items(page: Path) -> Iterator[str]:
    """The declarations on a page of rustdoc, less what follows from the standard library's traits."""
    text = re.split(r'<h2 id="(?:blanket-implementations|implementors)"', page.read_text())[0]
    text = re.sub(r'<h2 id="deref-methods.*?(?=<h2 id="trait-impl)', "", text, flags=re.DOTALL)
    own, _, traits = text.partition('<h2 id="trait-implementations"')
    for part, prefix in ((own, ""), (traits, "impl")):
        for match in DECLARATION.finditer(part):
            item = html.unescape(re.sub(r"<[^>]*>", "", re.sub("<div", " <div", match[0])))
            item = re.sub(r"Show \d+ \w+", "", item)
            if item.startswith(prefix) and not UNSTABLE.search(item):
                yield " ".join(item.split())


def rust() -> Iterator[str]:
    manifest = tomllib.loads((ROOT / "runtime/Cargo.toml").read_text())
    yield "features: " + " ".join(manifest["features"])
    docs = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "doc"
    for crate in ("qmote", "qmote_compiler"):
        for page in sorted((docs / crate).glob("*.*.html")):
            # `f16` is that of the `half` crate.
            if page.name != "struct.f16.html" and (items := list(rust_items(page))):
                yield f"\n{crate}::{page.name.split('.')[1]}"
                yield from (f"    {item}" for item in items)


def java() -> Iterator[str]:
    android = ROOT / "bindings/android"
    with tempfile.TemporaryDirectory() as folder:
        path = ["-sourcepath", str(android / "tests/stand-ins"), "-d", folder]
        subprocess.run(["javac", *path, *map(str, android.glob("java/**/*.java"))], check=True)
        classes = sorted(map(str, Path(folder).glob("org/**/*.class")))
        listing = subprocess.check_output(["javap", "-protected", *classes], text=True)
    yield from re.findall(r"^public .*?^}", listing, re.DOTALL | re.MULTILINE)


def main() -> int:
    differences: list[str] = []
    for name, lines in (("rust", rust()), ("java", java())):
        snapshot, current = ROOT / f".ci/api/{name}.txt", "\n".join(lines) + "\n"
        if "--update" in sys.argv:
            snapshot.write_text(current)
        old, new = snapshot.read_text().splitlines(), current.splitlines()
        differences += difflib.unified_diff(old, new, snapshot.name, "now", lineterm="")
    print("\n".join(differences) or "The APIs are those of the snapshots")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
