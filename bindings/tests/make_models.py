"""make_models.py QMOTE FOLDER: writes what the tests of the C and Java APIs read."""

import subprocess
import sys
import wave
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx.parser

MODELS = Path(__file__).resolve().parents[2] / "models"

EVERY_TYPE = """
(float[n, 3] x, float16[2] half, int8[2] small, uint8[2] unsigned, int32[2] whole, int64[2] wide,
 bool[2] flag, int16[2] sample)
=> (float[n, 3] y, float16[2] half2, int8[2] small2, uint8[2] unsigned2, int32[2] whole2,
    int64[2] wide2, bool[2] flag2, int16[2] sample2) {
    y = Neg(x)
    half2 = Neg(half)
    small2 = Identity(small)
    unsigned2 = Identity(unsigned)
    whole2 = Add(whole, whole)
    wide2 = Add(wide, wide)
    flag2 = Not(flag)
    sample2 = Add(sample, sample)
}"""

TOTAL = """
(float[2] x, float[2] total) => (float[2] debt, float[2] next) {
    next = Add(total, x)
    debt = Neg(next)
}"""

DECODER = """
(int64[1, new] ids, float[1, 1, old, 4] keys, float[1, 1, old, 4] values)
=> (float[1, new, 16] logits, float[1, 1, all, 4] keys2, float[1, 1, all, 4] values2) {
    x = Gather(table, ids)
    y, keys2, values2 = Attention<q_num_heads = 1, kv_num_heads = 1, is_causal = 1>(
        x, x, x, "", keys, values)
    logits = MatMul(y, head)
}"""
CONTEXT = 8

# A name that would end a C comment or a line, and that JNI's own strings cannot spell.
HOSTILE = "*/ ??/\n#error \\\n\N{GRINNING FACE}"


def graph(text: str, opset: int = 20) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> graph {text}')


def decoder() -> bytes:
    model, random = graph(DECODER, opset=23), np.random.default_rng(0)
    for name, shape in [("table", (16, 4)), ("head", (4, 16))]:
        weights = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return bytes(model.SerializeToString())


def large() -> bytes:
    """A convolution that is worth sharing among threads, with a workspace, in a small file."""
    model = graph("(float[1, 8, 64, 64] x) => (float[1, 16, 62, 62] y) { y = Conv(x, weights) }")
    weights = np.random.default_rng(0).standard_normal((16, 8, 3, 3), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    return bytes(model.SerializeToString())


def requantizer() -> bytes:
    """A TFLite model from int8 codes to uint8 ones. Fields have the numbers of its schema."""
    builder = flatbuffers.Builder()

    def table(offsets: dict[int, int], *numbers: tuple[Callable[..., Any], int, int]) -> int:
        builder.StartObject(8)
        for field, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        for prepend, field, number in numbers:
            prepend(field, number, 0)
        return int(builder.EndObject())

    def tables(items: Sequence[int]) -> int:
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return int(builder.EndVector())

    def one(value: float, dtype: str) -> int:
        return int(builder.CreateNumpyVector(np.array([value], dtype)))

    def tensor(name: str, kind: int, scale: float, zero_point: int) -> int:
        codes = table({2: one(scale, "f4"), 3: one(zero_point, "i8")})
        fields = {0: one(6, "i4"), 3: builder.CreateString(name), 4: codes}
        return table(fields, (builder.PrependInt8Slot, 1, kind))

    def alias(name: str, index: int) -> int:
        entry = table({0: builder.CreateString(name)}, (builder.PrependUint32Slot, 1, index))
        return tables([entry])

    int8, uint8, quantize = 9, 3, 114
    tensors = tables([tensor("serving:0", int8, 0.5, -3), tensor("call:0", uint8, 0.5, 125)])
    operators = tables([table({1: one(0, "i4"), 2: one(1, "i4")})])
    model = {
        1: tables([table({}, (builder.PrependInt8Slot, 0, quantize))]),
        2: tables([table({0: tensors, 1: one(0, "i4"), 2: one(1, "i4"), 3: operators})]),
        4: tables([table({})]),
        7: tables([table({0: alias("level", 0), 1: alias("result", 1)})]),
    }
    builder.Finish(table(model, (builder.PrependUint32Slot, 0, 3)), b"TFL3")
    return bytes(builder.Output())


def main(command: str, folder: Path) -> None:
    def qmote(*arguments: str | Path) -> None:
        subprocess.run([command, *arguments], check=True, stdout=subprocess.DEVNULL)

    def pack(name: str, source: bytes, *options: str) -> None:
        (folder / name).write_bytes(source)
        qmote("pack", folder / name, *options, "-o", (folder / name).with_suffix(".qmote"))

    folder.mkdir(parents=True, exist_ok=True)
    pack("digits.onnx", (MODELS / "digits.onnx").read_bytes())
    pack("types.onnx", graph(EVERY_TYPE).SerializeToString(), "--dim=n=..4")
    pack("total.onnx", graph(TOTAL).SerializeToString(), "--state=next=total")
    pack("large.onnx", large())
    pack("codes.tflite", requantizer())
    pack("word.tflite", (MODELS / "word.tflite").read_bytes(), "--audio=micro-wake-word")
    qmote("run", folder / "word.qmote", MODELS / "word.wav", "-o", folder)
    np.load(folder / "output_0.npy").tofile(folder / "word.i8")
    with wave.open(str(MODELS / "word.wav")) as sound:
        (folder / "word.i16").write_bytes(sound.readframes(sound.getnframes()))
    names = graph("(float[2] x) => (float[2] y) { y = Neg(x) }")
    names.graph.input[0].name = names.graph.node[0].input[0] = HOSTILE
    pack("names.onnx", names.SerializeToString())
    for name in ["names", "total"]:
        qmote("pack", folder / f"{name}.qmote", "--emit=c", "-o", folder / f"{name}.h")

    pack("decoder.onnx", decoder(), f"--context={CONTEXT}")
    text = [3, 5]
    while len(text) <= CONTEXT:
        np.save(folder / "ids.npy", np.array([text], np.int64))
        qmote("run", folder / "decoder.qmote", folder / "ids.npy", "-o", folder)
        text.append(int(np.load(folder / "output_0.npy").argmax()))
    (folder / "text.u8").write_bytes(bytes(text))

    # The host's bits, as each example prints them.
    qmote("run", folder / "digits.qmote", MODELS / "digit_7.npy", "-o", folder)
    scores = np.load(folder / "output_0.npy").ravel()
    scores.tofile(folder / "scores.f32")
    np.load(MODELS / "digit_7.npy").tofile(folder / "seven.f32")
    (folder / "scores.txt").write_text("".join(f"{float(score):.9g}\n" for score in scores))
    (folder / "scores.hex").write_text("".join(f"{bits:08x}\n" for bits in scores.view("u4")))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
