"""Attention, in the forms that exporters write."""

import json

import numpy as np
from harness import qmote
from test_onnx_layers import operators


def test_attention(g):
    batch, heads, depth = g.dimension(1, 2), g.between(1, 4), g.pick(3, 8, 32, 40)
    queries = g.dimension(2, 70)
    keys = g.pick(queries, g.dimension(2, 70))
    width = heads * depth
    x = g.input([batch, queries, width])
    context = x if keys == queries else g.input([batch, keys, width])

    def project(tokens, perm):
        projected = g.node("MatMul", tokens, g.weights(width, width, spread=0.2))
        biased = g.node("Add", g.weights(width), projected)
        split = g.node("Reshape", biased, g.integers([0, 0, heads, depth]))
        return g.node("Transpose", split, perm=perm)

    q, k = project(x, [0, 2, 1, 3]), project(context, [0, 2, 3, 1])
    if g.flip():
        scores = g.node("Div", g.node("MatMul", q, k), g.number(depth**0.5))
    else:
        scores = g.node("MatMul", *(g.node("Mul", it, g.number(depth**-0.25)) for it in (q, k)))
    if mask := g.pick(None, [batch, 1, 1, keys], [queries, keys], [batch, heads, queries, keys]):
        scores = g.node("Add", scores, g.input(mask, low=-9, high=0))
    mixed = g.node("MatMul", g.node("Softmax", scores), project(context, [0, 2, 1, 3]))
    merged = g.node("Transpose", mixed, perm=[0, 2, 1, 3])
    g.check(g.node("Reshape", merged, g.integers([0, 0, width])))
    assert "Attention" in operators(g)


def masked(g, shape, allowed, lowest):
    """PyTorch's form, in which a query that may see no key gives zeros."""
    q, k, v = (g.input(shape) for _ in range(3))
    scores = g.node("MatMul", q, g.node("Transpose", k, perm=[0, 1, 3, 2]))
    if g.flip():
        scores = g.node("Where", allowed, scores, g.number(lowest))
    else:
        lowest = lowest if np.isinf(lowest) else np.finfo(np.float32).min
        scores = g.node("Add", scores, g.node("Where", allowed, g.number(0), g.number(lowest)))
    weights = g.node("Softmax", scores)
    return g.node("MatMul", g.node("Where", g.node("IsNaN", weights), g.number(0), weights), v)


def test_queries_that_see_no_key(g):
    batch, tokens = g.dimension(1, 3), g.dimension(2, 9)
    allowed = g.node("Greater", g.input([batch, 1, tokens, tokens]), g.number(1.4))
    g.check(masked(g, [batch, 2, tokens, 8], allowed, g.pick(-np.inf, -np.inf, -1e9)))
    assert "MaskedAttention" in operators(g)


def test_a_padding_mask_is_one_row_for_all_queries(g):
    g.ranges["tokens"] = (1, 512)
    is_token = g.node("Greater", g.input([1, 1, 1, "tokens"]), g.number(-1))
    count = g.node("Gather", g.node("Shape", is_token), g.integers(3))
    positions = g.node("Add", g.node("Range", g.integers(0), count, g.integers(1)), g.integers(0))
    asks = g.node("GreaterOrEqual", g.node("Unsqueeze", positions, g.integers([1])), g.integers(0))
    g.check(masked(g, [1, 1, "tokens", 4], g.node("And", asks, is_token), -np.inf))
    assert json.loads(qmote("inspect", g.folder / "model.qmote", "--json"))["arena_bytes"] < 512**2


def test_the_attention_operator(g):
    g.opset, batch, tokens, depth = 23, g.dimension(1, 2), g.dimension(2, 20), g.between(2, 9)
    shared = g.between(1, 2)
    heads = [shared * g.between(1, 2), shared, shared]
    attributes = g.pick({}, {"scale": 0.3})
    if g.flip():
        inputs = [g.input([batch, count, tokens, depth]) for count in heads]
    else:
        inputs = [g.input([batch, tokens, count * depth]) for count in heads]
        attributes |= {"q_num_heads": heads[0], "kv_num_heads": shared}
    mask = g.input([tokens, tokens])
    inputs += g.pick([], [mask], [g.node("Greater", mask, g.number(-1))])
    g.check(g.node("Attention", *inputs, is_causal=g.between(0, 1), **attributes))
    assert "Attention" in operators(g)


def test_rotary_embedding(g):
    g.opset, batch, tokens, pairs = 23, g.dimension(1, 2), g.dimension(1, 9), g.between(1, 4)
    depth, attributes = 2 * pairs, {"interleaved": g.between(0, 1), "num_heads": 3}
    if g.flip():
        depth, attributes["rotary_embedding_dim"] = depth + 4, depth
    x = g.input(g.pick([batch, 3, tokens, depth], [batch, tokens, 3 * depth]))
    if g.flip():
        tables = [g.input([batch, tokens, pairs]) for _ in range(2)]
    else:
        tables = [g.weights(12, pairs), g.weights(12, pairs)]
        tables.append(g.input([batch, tokens], np.int64, 0, 11))
    g.check(g.node("RotaryEmbedding", x, *tables, **attributes))
