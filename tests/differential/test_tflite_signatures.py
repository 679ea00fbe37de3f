"""Which subgraph of a TFLite file is the model."""

import json

import flatbuffers
import numpy as np
import pytest
from harness import qmote
from test_tflite_files import attempt
from tflite_harness import Lite, schema


@pytest.fixture
def t(tmp_path):
    return Lite(0, tmp_path, np.float32)


def close(t, output):
    """Ends a subgraph with one input and one output."""
    t.close_subgraph()
    t.subgraphs[-1].inputs, t.subgraphs[-1].outputs = [t.inputs.pop()[0]], [output]


def unary(t, operator):
    close(t, t.operator(operator, [t.input([2])], t.tensor([2])))


def save(t, *signatures):
    """The closed subgraphs, and a signature for each `(name, subgraph)`."""
    model = schema.ModelT()
    model.version, model.subgraphs, model.signatureDefs = 3, t.subgraphs, []
    model.operatorCodes, model.buffers = t.codes, t.buffers
    for name, index in signatures:
        signature, graph = schema.SignatureDefT(), t.subgraphs[index]
        signature.signatureKey, signature.subgraphIndex = name, index
        signature.inputs = [schema.TensorMapT(f"{name}_in", graph.inputs[0])]
        signature.outputs = [schema.TensorMapT(f"{name}_out", graph.outputs[0])]
        model.signatureDefs.append(signature)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (path := t.folder / "model.tflite").write_bytes(builder.Output())
    return path


def run(t, model, name, values, *options):
    return t.run(model, {f"{name}_in": np.float32(values)}, 1, *options)[0].tolist()


def test_several_signatures_are_listed_until_one_is_chosen(t):
    unary(t, "NEG")
    unary(t, "ABS")
    model = save(t, ("negate", 0), ("size", 1), ("length", 1))
    names = "'negate', 'size', 'length'"
    for command in (["inspect"], ["bench"], ["run"], ["pack", "-o", t.folder / "out"]):
        message = attempt(*command, model)
        assert names in message and "--signature" in message
    assert f"no signature 'sise', only {names}" in attempt("inspect", model, "--signature=sise")

    for name, expected in [("negate", [1, -2]), ("size", [1, 2]), ("length", [1, 2])]:
        assert run(t, model, name, [-1, 2], "--signature", name) == expected
        shown = json.loads(qmote("inspect", model, "--signature", name, "--json"))
        aliases = [shown[side][0]["alias"] for side in ("inputs", "outputs")]
        assert aliases == [f"{name}_in", f"{name}_out"]


def test_the_only_signature_is_the_model_wherever_it_points(t):
    unary(t, "NEG")
    unary(t, "ABS")
    assert run(t, save(t, ("size", 1)), "size", [-1, 2]) == [1, 2]


@pytest.mark.parametrize("called", [0, -1, 2])
def test_a_later_subgraph_has_variables_and_may_call_the_first(t, called):
    def handle():
        return t.operator("VAR_HANDLE", [], t.tensor([], object), "VarHandle", sharedName="sum")

    t.operator("ASSIGN_VARIABLE", [handle(), t.tensor([1], data=[100])], [])
    t.close_subgraph()
    unary(t, "NEG")
    t.operator("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=called)
    old = t.operator("READ_VARIABLE", [variable := handle()], t.tensor([1]))
    total = t.operator("ADD", [old, t.input([1])], t.tensor([1]), "Add")
    t.operator("ASSIGN_VARIABLE", [variable, total], [])
    close(t, total)
    model = save(t, ("negate", 1), ("add", 2))
    if called == 0:
        assert run(t, model, "add", [[1], [2]], "--steps", "--signature=add") == [[101], [103]]
    else:
        assert "cannot call" in attempt("inspect", model, "--signature=add")


def test_a_signature_that_is_absent_or_ambiguous_is_refused(t):
    unary(t, "NEG")
    unary(t, "ABS")
    assert "no signatures" in attempt("inspect", save(t), "--signature=a")
    assert "several" in attempt("inspect", save(t, ("a", 0), ("a", 1)), "--signature=a")


def test_the_names_of_signatures_cannot_steer_the_terminal(t):
    unary(t, "NEG")
    message = attempt("inspect", save(t, ("a\x1b[2J", 0), ("b", 0)))
    assert "[2J" in message and "\x1b" not in message


def test_compare_gives_the_signature_to_the_model_that_is_not_packed(t):
    unary(t, "NEG")
    unary(t, "ABS")
    model, packed = save(t, ("negate", 0), ("size", 1)), t.folder / "size.qmote"
    qmote("pack", model, "-o", packed, "--signature=size")
    np.save(x := t.folder / "x.npy", np.float32([0, 2]))
    for name, distance in [("size", 0), ("negate", 2)]:
        gaps = json.loads(qmote("compare", model, packed, x, "--signature", name, "--json"))
        assert gaps["outputs"][0]["distance"] == distance
