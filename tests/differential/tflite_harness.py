"""Builds a TFLite model, and compares qmote's result on it with TFLite Micro's."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from flatbuffers import flexbuffers
from harness import Dice, instructions
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

TYPES = {
    np.float32: 0,
    np.float16: 1,
    np.int32: 2,
    np.uint8: 3,
    np.int64: 4,
    np.bool: 6,
    np.int16: 7,
    np.complex64: 8,
    np.int8: 9,
    np.uint64: 12,
    object: 13,
    np.uint32: 15,
}


class Lite(Dice):
    """A random model. Tensors are numbers, and `dtype` is what its activations hold."""

    def __init__(self, seed, folder, dtype):
        super().__init__(seed, folder)
        self.dtype = dtype
        # Only scales of few digits give exact ties, which show how a multiplier was rounded.
        self.digits = self.pick(1, 2, 9)
        self.tensors, self.types, self.operators, self.codes, self.inputs = [], [], [], [], []
        self.buffers, self.subgraphs = [schema.BufferT()], []

    def scale(self, around=0.05):
        scale = around * 2 ** self.random.uniform(-1.5, 1.5)
        return float(np.float32(f"{scale:.{self.digits}g}"))

    def tensor(self, shape, dtype=None, scale=None, zero=None, axis=0, data=None):
        dtype, tensor = dtype or self.dtype, schema.TensorT()
        tensor.shape, tensor.type = [int(size) for size in shape], TYPES[dtype]
        tensor.name = f"t{len(self.tensors)}"
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT())
            self.buffers[-1].data = np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)
        if dtype == np.int16 == self.dtype:
            scale, zero = self.scale(2e-4) if scale is None else scale, zero or 0
        if dtype in (np.int8, np.uint8) or scale is not None:
            if zero is None:
                zero = self.pick(-128, self.between(-60, 60)) + 128 * (dtype == np.uint8)
            codes = tensor.quantization = schema.QuantizationParametersT()
            codes.scale = np.atleast_1d(self.scale() if scale is None else scale).tolist()
            codes.zeroPoint, codes.quantizedDimension = [zero] * len(codes.scale), axis
        self.tensors.append(tensor)
        self.types.append(dtype)
        return len(self.tensors) - 1

    def quantization(self, tensor):
        codes = self.tensors[tensor].quantization
        return {"scale": codes.scale[0], "zero": codes.zeroPoint[0]} if codes else {}

    def dequantized(self, weights):
        tensor = self.tensors[weights]
        codes = self.buffers[tensor.buffer].data.view(np.int8).reshape(tensor.shape)
        axis = tensor.quantization.quantizedDimension
        return (codes.swapaxes(axis, -1) * tensor.quantization.scale).swapaxes(axis, -1)

    def like(self, tensor, shape):
        return self.tensor(shape, self.types[tensor], **self.quantization(tensor))

    def input(self, shape, dtype=None, span=None, **quantization):
        self.inputs.append((self.tensor(shape, dtype, **quantization), span))
        return self.inputs[-1][0]

    def integers(self, value):
        return self.tensor(np.shape(value), np.int32, data=value)

    def operator(self, name, inputs, outputs, options=None, /, **fields):
        operator, code = schema.OperatorT(), schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs = len(self.codes), inputs
        operator.outputs = np.atleast_1d(outputs).tolist()
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            for field, value in fields.items():
                assert hasattr(operator.builtinOptions, field)
                setattr(operator.builtinOptions, field, value)
        self.codes.append(code)
        self.operators.append(operator)
        return outputs

    def custom(self, name, inputs, outputs, /, **options):
        self.operator("CUSTOM", inputs, outputs)
        self.codes[-1].customCode = name
        self.operators[-1].customOptions = list(flexbuffers.Dumps(options))
        return outputs

    def close_subgraph(self, inputs=(), outputs=()):
        """Makes a subgraph of all that was added, and returns its number."""
        self.subgraphs.append(schema.SubGraphT(self.tensors, [*inputs], [*outputs], self.operators))
        self.tensors, self.types, self.operators = [], [], []
        return len(self.subgraphs)

    def save(self, outputs):
        model, graph = schema.ModelT(), schema.SubGraphT()
        graph.tensors, graph.operators = self.tensors, self.operators
        graph.inputs, graph.outputs = [tensor for tensor, _ in self.inputs], list(outputs)
        model.version, model.subgraphs = 3, [graph, *self.subgraphs]
        model.operatorCodes, model.buffers = self.codes, self.buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        (path := self.folder / "model.tflite").write_bytes(builder.Output())
        return path

    def interpreter(self, outputs):
        return runtime.Interpreter.from_bytes(self.save(outputs).read_bytes(), arena_size=1 << 22)

    def litert(self, outputs):
        """LiteRT's reference kernels, for what TFLite Micro lacks."""
        kernels = litert.OpResolverType.BUILTIN_REF
        model = self.save(outputs).read_bytes()
        peer = litert.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        peer.allocate_tensors()

        def run(*feed):
            for (tensor, _), value in zip(self.inputs, feed, strict=True):
                peer.set_tensor(tensor, value)
            peer.invoke()
            return [peer.get_tensor(output) for output in outputs]

        return run

    def sample(self, tensor, span):
        """`span` is the lowest and the highest value, or the whole array."""
        if isinstance(span, np.ndarray):
            return span
        dtype, shape = self.types[tensor], self.tensors[tensor].shape
        if dtype == np.bool:
            span = 0, 1
        if not span and np.issubdtype(dtype, np.integer):
            span = np.iinfo(dtype).min, np.iinfo(dtype).max
        return self.values(shape, dtype, *span or ())

    def check(self, *outputs, reference=None, limit=2e-5, runs=1, steps_off=0, options=()):
        """Integers are exact and floats close, and all layouts and kernels give equal bits."""
        peer, model = reference or self.interpreter(outputs), self.save(outputs)
        feeds = [[self.sample(*entry) for entry in self.inputs] for _ in range(runs)]
        expected = [predict(peer, feed, len(outputs)) for feed in feeds]

        steps = {f"t{at}": np.stack(x) for (at, _), *x in zip(self.inputs, *feeds, strict=True)}
        board = ("--target", self.pick("cortex-m4", "cortex-m55"), "--kernels=portable")
        results = self.run(model, steps, len(outputs), "--steps", *options)
        plain = self.run(model, steps, len(outputs), "--steps", *board, *options)
        for result, same, *each_run in zip(results, plain, *expected, strict=True):
            assert result.tobytes() == same.tobytes()
            if steps_off and result.dtype in (np.int8, np.uint8, np.int16):
                assert np.abs(result.astype(int) - each_run).max() <= steps_off
            else:
                self.assert_agree(result, np.stack(each_run), limit)

    def steps(self):
        return " ".join(instructions(self.folder / "model.tflite"))


def predict(peer, feed, count):
    if callable(peer):
        results = peer(*feed)
        return results if isinstance(results, list) else [results]
    for index, value in enumerate(feed):
        peer.set_input(value, index)
    peer.invoke()
    return [peer.get_output(index).copy() for index in range(count)]
