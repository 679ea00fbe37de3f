"""The operators of decoders, and `--context`, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from harness import instructions, qmote


def test_simplified_norms(g):
    shape = [2, g.dimension(1, 5), 8]
    inputs = [g.input(shape), g.input(shape), g.weights(8), *[g.weights(8)] * g.flip()]
    y, *_, total = g.node("com.microsoft.SkipSimplifiedLayerNormalization", *inputs, outputs=4)
    g.nodes[-1].output[1] = g.nodes[-1].output[2] = ""
    g.check(g.node("SimplifiedLayerNormalization", y, g.weights(8), epsilon=0.1), total)
    assert instructions(g.folder / "model.qmote").count("RmsNorm") == 2


def test_rotary_embedding(g):
    tokens, turned = g.dimension(2, 5), g.pick(4, 8)
    x = g.input(g.pick([2, tokens, 24], [2, 3, tokens, 8]))
    positions = g.input(g.pick([2, tokens], [1]), np.int64, 0, 9)
    settings = {"num_heads": 3, "rotary_embedding_dim": turned} if turned < 8 or g.flip() else {}
    inputs = x, positions, g.weights(20, turned // 2), g.weights(20, turned // 2)
    g.check(g.node("com.microsoft.RotaryEmbedding", *inputs, interleaved=int(g.flip()), **settings))


def group_query(g, parts, pasts, mask):
    total = g.node("Cast", g.node("ReduceSum", mask, g.integers([1]), keepdims=0), to=6)
    inputs = [
        *parts,
        *pasts,
        g.node("Sub", total, g.constant(1, np.int32)),
        g.node("ReduceMax", total, keepdims=0),
    ]
    if g.flip():
        inputs[:3] = g.node("Concat", *parts, axis=2), "", ""
    settings = {"num_heads": 4, "kv_num_heads": 2, "local_window_size": g.pick(-1, -1, 3)}
    settings |= g.pick({}, {"scale": 0.4}, {"softcap": 1.5})
    if g.flip():
        half = g.pick(8, 16)
        inputs += g.weights(40, half), g.weights(40, half)
        settings |= {"do_rotary": 1, "rotary_interleaved": int(g.flip())}
    return g.node("com.microsoft.GroupQueryAttention", *inputs, outputs=3, **settings)


def standard(g, parts, pasts, mask):
    g.opset, settings = 23, {"q_num_heads": 4, "kv_num_heads": 2} | g.pick({}, {"softcap": 1.5})
    tokens = g.node("Shape", parts[0], start=1, end=2)
    shape = g.node("Concat", tokens, g.integers([1]), axis=0)
    seen = g.pick("", g.node("Expand", g.node("Cast", mask, to=9), shape))
    return g.node("Attention", *parts, seen, *pasts, outputs=3, is_causal=1, **settings)


def multi_head(g, parts, pasts, mask):
    queries = g.node("Slice", parts[0], *map(g.integers, ([0], [64], [2])))
    inputs = queries, *parts[1:], "", g.pick("", g.node("Cast", mask, to=6)), "", *pasts
    return g.node(
        "com.microsoft.MultiHeadAttention", *inputs, outputs=3, num_heads=2, unidirectional=1
    )


FORMS = [group_query, standard, multi_head]


@pytest.mark.parametrize("form", FORMS)
def test_attention_with_a_past(g, form):
    tokens, past = g.between(1, 5), g.between(1, 9)
    parts = [g.input([1, tokens, 32 * heads]) for heads in (4, 2, 2)]
    pasts = [g.input([1, 2, past, 32]) for _ in range(2)]
    mask = g.node("Identity", g.input([1, past + tokens], np.int64, 1, 1))
    g.check(*form(g, parts, pasts, mask), mask)


def test_padding_is_refused(g):
    parts = [g.input([1, 1, 32 * heads]) for heads in (4, 2, 2)]
    pasts = [g.input([1, 2, 3, 32]) for _ in range(2)]
    model = g.save(group_query(g, parts, pasts, mask := g.input([1, 4], np.int64)))
    with pytest.raises(AssertionError, match="without padding"):
        g.run(model, g.feed(max) | {mask: np.array([[1, 1, 1, 0]])}, 1)


@pytest.mark.parametrize("form", FORMS)
def test_context(g, form):
    """Two layers. Where a size of the cache is left open, it is learned."""
    ids, mask = g.input(["batch", "n"], np.int64), g.input(["batch", "all"], np.int64)
    x, pasts, presents = g.node("Gather", g.weights(50, 24), ids), [], []
    for _ in range(2):
        parts = [g.node("MatMul", x, g.weights(24, 32 * it, spread=0.3)) for it in (4, 2, 2)]
        pasts += [g.input(["batch", 2, "past", g.pick(32, "size")]) for _ in range(2)]
        y, *own = form(g, parts, pasts[-2:], mask)
        mixed = g.node("MatMul", y, g.weights(64 if form is multi_head else 128, 24, spread=0.2))
        x, presents = g.node("Add", x, mixed), presents + own
    model = g.save([g.node("MatMul", x, g.weights(24, 50)), *presents])

    text, peer = g.values([36], np.int64, 0, 49), onnxruntime.InferenceSession(model)
    held, expected = [np.zeros((1, 2, 0, 32), np.float32)] * 4, []
    for count, token in enumerate(text, 1):
        feed = {ids: np.array([[token]]), mask: np.ones((1, count), np.int64)}
        logits, *held = peer.run(None, feed | dict(zip(pasts, held, strict=True)))
        expected.append(logits)

    qmote("pack", model, "--context=36", "-o", packed := g.folder / "model.qmote")
    [singly] = g.run(packed, {ids: text.reshape(-1, 1, 1)}, 1, "--steps")
    [in_chunks] = g.run(packed, {ids: text.reshape(-1, 1, 12)}, 1, "--steps", "--threads=2")
    g.assert_agree(singly, np.stack(expected), 5e-5)
    assert in_chunks.tobytes() == singly[11::12].tobytes()
    capped = sum(any(it.name == "softcap" for it in node.attribute) for node in g.nodes)
    assert instructions(packed).count("CachedAttention") == 2 - capped


def test_a_model_that_needs_an_empty_context_is_refused(g):
    ids, past = g.input([1, "n"], np.int64), g.input([1, "past", 4])
    x = g.node("Gather", g.weights(9, 4), ids)
    present = g.node("Concat", past, x, axis=1)
    model = g.save([g.node("Add", present, x), present])
    with pytest.raises(AssertionError, match="only for an empty context"):
        qmote("pack", model, "--context=8", "-o", g.folder / "model.qmote")
