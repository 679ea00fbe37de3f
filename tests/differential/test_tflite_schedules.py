"""Networks that run in bands within their least budget, against TFLite Micro."""

import re

import numpy as np
import pytest
from harness import qmote


def convolution(w, x, filters, taps, stride=1):
    """A depthwise one, if it has no `filters`."""
    _, height, width, channels = w.tensors[x].shape
    shape = [filters or 1, taps, taps, channels]
    count, axis = filters or channels, 0 if filters else 3
    if w.dtype == np.float32:
        weights, bias = (w.tensor(it, data=w.values(it) / taps) for it in (shape, [count]))
    else:
        scale = 0.015 / taps / np.sqrt(channels if filters else 1)
        weights = w.tensor(
            shape, np.int8, [scale] * count, 0, axis, w.values(shape, np.int8, -99, 99)
        )
        scales, values = (
            [scale * w.quantization(x)["scale"]] * count,
            w.values([count], np.int32, -99, 99),
        )
        bias = w.tensor(
            [count], np.int64 if w.dtype == np.int16 else np.int32, scales, 0, 0, values
        )
    y = w.like(x, [1, -(-height // stride), -(-width // stride), count])
    options = {"strideH": stride, "strideW": stride} | ({} if filters else {"depthMultiplier": 1})
    names = ("CONV_2D", "Conv2D") if filters else ("DEPTHWISE_CONV_2D", "DepthwiseConv2D")
    return w.operator(names[0], [x, weights, bias], y, names[1], **options)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32])
def test_inverted_residuals(w, dtype):
    w.dtype = dtype
    x = convolution(w, w.input([1, w.between(40, 60), w.between(6, 12), 1]), 4, 3, w.between(1, 2))
    for _ in range(2):
        y = convolution(w, convolution(w, x, w.between(40, 64), 1), None, w.pick(3, 5))
        y = convolution(w, y, 4, 1)
        x = w.operator("ADD", [x, y], w.like(x, w.tensors[x].shape), "Add")
    x = convolution(w, x, 48, 1)
    _, height, width, channels = w.tensors[x].shape
    if w.flip():
        y = w.operator("MEAN", [x, w.integers([1, 2])], w.like(x, [1, channels]), "Reducer")
    else:
        y = w.like(x, [1, -(-height // 4), -(-width // 4), channels])
        window = {"filterHeight": 5, "filterWidth": 4, "strideH": 4, "strideW": 4}
        w.operator(w.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [x], y, "Pool2D", **window)

    def least(*options):
        with pytest.raises(AssertionError, match="too little") as refusal:
            qmote("inspect", w.save([y]), "--ram", "1", *options)
        return int(re.search(r"least possible is (\d+)", str(refusal.value))[1])

    budget = max(least("--target", it) for it in ("any", "cortex-m4", "cortex-m55"))
    w.check(y, options=("--ram", str(budget)), limit=2e-4)
    assert " ×" in qmote("inspect", w.save([y]), "--ram", str(budget))
