import zlib

import numpy as np
import pytest
from harness import SEEDS, Graph
from tflite_harness import Lite


@pytest.fixture(params=SEEDS)
def g(request, tmp_path):
    return Graph(zlib.crc32(request.node.name.encode()), tmp_path)


@pytest.fixture(params=SEEDS)
def t(request, tmp_path):
    dtype = np.float32 if request.param % 4 == 3 else np.int8
    return Lite(zlib.crc32(request.node.name.encode()), tmp_path, dtype)


@pytest.fixture(params=SEEDS)
def f(request, tmp_path):
    return Lite(zlib.crc32(request.node.name.encode()), tmp_path, np.float32)


@pytest.fixture(params=SEEDS)
def w(request, tmp_path):
    return Lite(zlib.crc32(request.node.name.encode()), tmp_path, np.int16)
