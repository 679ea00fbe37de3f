"""These test the package that is installed, as `pip install bindings/python` leaves it."""

from pathlib import Path

import onnx.parser
import pytest


@pytest.fixture
def models():
    return Path(__file__).parents[3] / "models"


@pytest.fixture
def graph():
    def serialize(text):
        header = '<ir_version: 9, opset_import: ["" : 20]> graph '
        return onnx.parser.parse_model(header + text).SerializeToString()

    return serialize
