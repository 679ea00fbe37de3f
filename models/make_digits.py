"""Train the digits classifier, and write it and its inputs beside this script."""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import flatbuffers
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

FOLDER = Path(__file__).parent


def to_onnx(network: MLPClassifier) -> onnx.ModelProto:
    """A 64-32-10 perceptron that takes one image and gives the probability of each digit."""
    arrays = {
        "hidden_weights": network.coefs_[0],
        "hidden_bias": network.intercepts_[0],
        "output_weights": network.coefs_[1],
        "output_bias": network.intercepts_[1],
    }
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["pixels", "hidden_weights"], ["a"], "hidden"),
            helper.make_node("Add", ["a", "hidden_bias"], ["b"]),
            helper.make_node("Relu", ["b"], ["features"]),
            helper.make_node("MatMul", ["features", "output_weights"], ["c"], "output"),
            helper.make_node("Add", ["c", "output_bias"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["scores"]),
        ],
        "digits",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 64])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 10])],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in arrays.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def to_tflite(network: MLPClassifier, images: NDArray[np.float32]) -> bytes:
    """The same in static int8, with the ranges that its layers have on `images`."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers = 3, [graph], [schema.BufferT()]
    model.operatorCodes, graph.tensors, graph.operators = [], [], []

    def tensor(name: str, shape: list[int], scales: list[float], zero: int = 0) -> int:
        codes = schema.QuantizationParametersT(scale=scales, zeroPoint=[zero] * len(scales))
        graph.tensors.append(schema.TensorT(shape, schema.TensorType.INT8, 0, name, codes))
        return len(graph.tensors) - 1

    def activation(name: str, values: NDArray[np.float32]) -> int:
        scale = float(values.max() - values.min()) / 255
        return tensor(name, [1, values.shape[1]], [scale], round(-values.min() / scale) - 128)

    def constant(name: str, values: NDArray[np.float32], scales: NDArray[np.float32]) -> int:
        is_bias = values.ndim == 1
        index = tensor(name, list(values.T.shape), scales.tolist())
        codes = np.round(values / scales).T.astype("<i4" if is_bias else "i1")
        graph.tensors[index].type = schema.TensorType.INT32 if is_bias else schema.TensorType.INT8
        graph.tensors[index].buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(np.frombuffer(codes.tobytes(), np.uint8)))
        return index

    def operator(code: int, inputs: list[int], output: int, kind: int, options: object) -> int:
        graph.operators.append(
            schema.OperatorT(len(graph.operators), inputs, [output], kind, options)
        )
        model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        return output

    values, x = images, activation("serving_default_pixels:0", images)
    for name, weights, bias in zip(
        ["hidden", "output"], network.coefs_, network.intercepts_, strict=True
    ):
        scales, has_relu = np.abs(weights).max(axis=0) / 127, name == "hidden"
        inputs = [
            x,
            constant(f"{name}_weights", weights, scales),
            constant(f"{name}_bias", bias, scales * graph.tensors[x].quantization.scale[0]),
        ]
        values = np.maximum(values @ weights + bias, 0 if has_relu else -np.inf)
        kind, options = (
            schema.BuiltinOptions.FullyConnectedOptions,
            schema.FullyConnectedOptionsT(has_relu),
        )
        x = operator(
            schema.BuiltinOperator.FULLY_CONNECTED, inputs, activation(name, values), kind, options
        )
    scores, kind = (
        tensor("softmax:0", [1, 10], [1 / 256], -128),
        schema.BuiltinOptions.SoftmaxOptions,
    )
    operator(schema.BuiltinOperator.SOFTMAX, [x], scores, kind, schema.SoftmaxOptionsT(1.0))

    graph.inputs, graph.outputs = [0], [scores]
    edges = [[schema.TensorMapT("pixels", 0)], [schema.TensorMapT("scores", scores)]]
    model.signatureDefs = [schema.SignatureDefT(*edges, "serving_default")]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    train_images, test_images, train_labels, test_labels = train_test_split(
        (images / 16).astype(np.float32), labels, test_size=0.2, random_state=0, stratify=labels
    )
    network = MLPClassifier(hidden_layer_sizes=(32,), alpha=0.01, max_iter=2000, random_state=0)
    network.fit(train_images, train_labels)
    print(f"scikit-learn's accuracy: {network.score(test_images, test_labels):.4f}")

    onnx.save(to_onnx(network), FOLDER / "digits_float.onnx")
    quantize_dynamic(
        FOLDER / "digits_float.onnx",
        FOLDER / "digits.onnx",
        per_channel=True,
        weight_type=QuantType.QInt8,
    )
    (FOLDER / "digits.tflite").write_bytes(to_tflite(network, train_images))
    np.save(FOLDER / "digits_samples.npy", train_images[:200])
    np.save(FOLDER / "digits_test_pixels.npy", test_images[:, np.newaxis])
    np.save(FOLDER / "digits_test_labels.npy", test_labels.astype(np.uint8))
    for digit in (3, 7):
        np.save(FOLDER / f"digit_{digit}.npy", test_images[test_labels == digit][:1])
    codes = np.round(test_images[test_labels == 3][:1] * 255) - 128
    np.save(FOLDER / "digit_3_int8.npy", codes.astype(np.int8))


if __name__ == "__main__":
    main()
