"""TFLite's detection and selection, and its sparse weights, against LiteRT."""

import numpy as np
import pytest
from tflite_harness import schema


def check(t, *outputs, **settings):
    t.check(*outputs, reference=t.litert(outputs), **settings)


def test_top_k(t):
    x, k = t.input([3, 200]), t.between(1, 40)
    check(
        t,
        *t.operator("TOPK_V2", [x, t.integers(k)], [t.like(x, [3, k]), t.tensor([3, k], np.int32)]),
    )


def test_where(f):
    check(f, f.operator("WHERE", [f.input([4, 3, 5], np.bool)], f.tensor([], np.int64)))


def test_scatter_nd_adds_what_meets(f):
    inputs = [f.input([9, 2], np.int32, (0, 2)), f.input([9, 5]), f.integers([3, 4, 5])]
    check(f, f.operator("SCATTER_ND", inputs, f.tensor([3, 4, 5])))


def test_dynamic_update_slice(f):
    update = f.input([f.between(1, 3), f.between(1, 4), f.pick(2, 5)])
    inputs = [f.input([3, 4, 5]), update, f.input([3], np.int32, (-1, 4))]
    check(f, f.operator("DYNAMIC_UPDATE_SLICE", inputs, f.tensor([3, 4, 5])), runs=3)


@pytest.mark.parametrize("sigma", [None, 0, 0.5])
def test_non_max_suppression(f, sigma):
    count, most = f.between(1, 80), f.between(1, 30)
    scores = f.input([count], span=f.values([count], low=0, high=9).round())
    numbers = [f.tensor([], data=it) for it in (f.pick(0.1, 0.5), 2, sigma) if it is not None]
    outputs = [f.tensor([most], np.int32), f.tensor([most]), f.tensor([], np.int32)][
        :: 1 + (sigma is None)
    ]
    name = "NON_MAX_SUPPRESSION_V4" if sigma is None else "NON_MAX_SUPPRESSION_V5"
    check(f, *f.operator(name, [f.input([count, 4]), scores, f.integers(most), *numbers], outputs))


@pytest.mark.parametrize("is_regular", [False, True])
def test_detection_post_process(f, is_regular):
    count, classes, most, each = (
        f.between(20, 90),
        f.between(1, 5),
        f.between(1, 30),
        f.between(1, 3),
    )
    shape = [1, count, classes + f.flip()]
    # Only the best of several equal classes is defined.
    scores = f.values(shape, low=0, high=1).round(1 if is_regular or each == 1 else 6)
    anchors = f.tensor([count, 4], data=f.values([count, 4], low=0.2, high=0.8))
    inputs = [f.input([1, count, f.pick(4, 6)]), f.input(shape, span=scores), anchors]
    outputs = [f.tensor([]) for _ in range(4)]
    options = {
        "max_detections": most,
        "max_classes_per_detection": each,
        "detections_per_class": f.between(1, 9),
        "use_regular_nms": is_regular,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": f.pick(0.2, 0.6),
        "num_classes": classes,
    } | {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    f.custom("TFLite_Detection_PostProcess", inputs, outputs, **options)
    peer = f.litert(outputs)

    def reference(*feed):
        """LiteRT leaves the rest of its outputs unset."""
        *fields, found = peer(*feed)
        row, place = np.divmod(np.arange(most * each), 1 if is_regular else each)
        for field in fields:
            field[0, (row >= found[0]) | (place >= classes)] = 0
        return [*fields, found]

    f.check(*outputs, reference=reference)


def test_sparse_weights(f):
    block, kind = f.pick(1, 4), f.pick("Int32", "Uint16", "Uint8")
    is_kept = f.values([6, 12 // block]) > 0.5
    dense = f.values([6, 12]) * is_kept.repeat(block, 1)
    weights = f.tensor([6, 12], data=dense[is_kept.repeat(block, 1)])

    def vector(values):
        return getattr(schema.SparseIndexVector, f"{kind}Vector"), getattr(
            schema, f"{kind}VectorT"
        )(values.tolist())

    rows = vector(np.cumsum([0, *is_kept.sum(1)])) + vector(is_kept.nonzero()[1])
    levels = [schema.DimensionMetadataT(0, 6), schema.DimensionMetadataT(1, 0, *rows)]
    levels += [schema.DimensionMetadataT(0, block)] * (block > 1)
    f.tensors[weights].sparsity = schema.SparsityParametersT(
        [*range(len(levels))], [1] * (block > 1), levels
    )
    y = f.operator(
        "ADD",
        [f.input([6, 12]), f.operator("DENSIFY", [weights], f.tensor([6, 12]))],
        f.tensor([6, 12]),
        "Add",
    )
    f.check(y, reference=lambda x: x + dense)


def test_convolution_of_volumes(f):
    shape, stride = [f.between(1, 3), 2, 3, 4, 5], f.between(1, 2)
    inputs = [f.input([2, 4, 6, 5, 4]), *(f.tensor(it, data=f.values(it)) for it in (shape, [5]))]
    options = {
        "strideD": stride,
        "strideH": 2,
        "strideW": 1,
        "dilationWFactor": 2,
        "fusedActivationFunction": 1,
    }
    check(
        f, f.operator("CONV_3D", inputs, f.tensor([2, 4 // stride, 3, 5, 5]), "Conv3D", **options)
    )


def test_floored_remainder_of_floats(f):
    check(
        f,
        f.operator("FLOOR_MOD", [f.input([90], span=(-99, 99)), f.input([90])], f.tensor([90])),
        limit=0,
    )


@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_resize_to_a_size_that_varies(f, name):
    aligns = name == "RESIZE_BILINEAR" and f.flip()
    options = {"alignCorners": aligns, "halfPixelCenters": not aligns and f.flip()}
    inputs = [f.input([1, 5, 7, 2]), f.input([2], np.int32, (1, 12))]
    y = f.operator(name, inputs, f.tensor([]), name.title().replace("_", ""), **options)
    check(f, y, options=["--dim=size_0=..12", "--dim=size_1=..12"])
