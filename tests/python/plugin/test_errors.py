"""What stock TensorFlow rejects raises the same class of error, which names the op and the values."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_close, flags, floats, integers, traced, watch

raw = tf.raw_ops
MATRIX = floats(2, 3)
IMAGE = floats(1, 2, 3, 2)

ROWS = [
    ("AddV2", tf.add, (MATRIX, floats(4)), "[2,3]", "[4]"),
    ("AddN", lambda x, y: tf.add_n([x, y]), (MATRIX, floats(3)), "[2,3]", "[3]"),
    ("ArgMax", lambda x: tf.argmax(x, 1), (floats(2, 0),), "[2,0]"),
    (
        "BatchMatMulV2",
        lambda x, y: raw.BatchMatMulV2(x=x, y=y),
        (floats(2, 1, 1), floats(3, 1, 1)),
        "[2]",
        "[3]",
    ),
    ("BiasAdd", lambda x, b: raw.BiasAdd(value=x, bias=b), (MATRIX, floats(1)), "[2,3]", "[1]"),
    ("BiasAdd", lambda x, b: raw.BiasAdd(value=x, bias=b), (floats(3), floats(3)), "[3]"),
    ("BroadcastTo", lambda x: tf.broadcast_to(x, [2, 4]), (MATRIX,), "[2,3]", "[2,4]"),
    ("ConcatV2", lambda x, y: tf.concat([x, y], 0), (MATRIX, floats(2, 4)), "[2,3]", "[2,4]"),
    ("EnsureShape", lambda x: raw.EnsureShape(input=x, shape=[None, 4]), (MATRIX,), "[2,3]", "[2,4]"),
    ("Equal", tf.equal, (MATRIX, floats(4)), "[2,3]", "[4]"),
    ("ExpandDims", lambda x: tf.expand_dims(x, 3), (MATRIX,), "3"),
    ("Fill", lambda x: tf.fill(-tf.shape(x), 1.0), (MATRIX,), "[-2,-3]"),
    ("FloorDiv", tf.math.floordiv, (np.int32([7, 8]), np.int32([1, 0])), "by zero"),
    ("FloorMod", tf.math.floormod, (np.int64([7, 8]), np.int64([1, 0])), "by zero"),
    ("GatherV2", tf.gather, (MATRIX, np.int32([[0, 1], [2, 0]])), "indices[1,0] = 2", "[0, 2)"),
    ("GatherV2", tf.gather, (MATRIX, np.int64([-1])), "indices[0] = -1"),
    ("InvertPermutation", lambda x: tf.math.invert_permutation(tf.shape(x)), (floats(1, 1),), "[1,1]"),
    ("MatMul", lambda a, b: raw.MatMul(a=a, b=b), (MATRIX, floats(4, 5)), "[2,3]", "[4,5]"),
    ("MatMul", lambda a, b: raw.MatMul(a=a, b=b), (floats(1, 2, 3), floats(3, 5)), "[1,2,3]"),
    ("Cumsum", lambda x: tf.cumsum(x, 2), (MATRIX,), "2"),
    ("TopKV2", lambda x: tf.math.top_k(x, 4), (MATRIX,), "4", "[2,3]"),
    ("Einsum", lambda *x: raw.Einsum(inputs=x, equation="ab,bc->ac"), (MATRIX, floats(1, 3)), "[1,3]", "3"),
    ("Einsum", lambda *x: raw.Einsum(inputs=x, equation="abc->a"), (MATRIX,), "[2,3]", "abc->a"),
    ("GatherNd", tf.gather_nd, (MATRIX, np.int32([[0, 1], [0, 3]])), "indices[1] = 3", "[0, 3)"),
    ("ScatterNd", lambda x, at: tf.scatter_nd(at, x, [4, 3]), (MATRIX, np.int32([[0], [-1]])), "= -1"),
    ("MatrixBandPart", lambda x: tf.linalg.band_part(x, 3, 0), (MATRIX,), "[2,3]"),
    ("MaxPool", lambda x: tf.nn.max_pool2d(x, 5, 1, "VALID"), (IMAGE,), "[5,5]", "[1,2,3,2]"),
    ("MirrorPad", lambda x: tf.pad(x, [[2, 0], [0, 0]], "REFLECT"), (MATRIX,), "[2,0,0,0]"),
    ("ResizeBilinear", lambda x: raw.ResizeBilinear(images=x, size=[0, 2]), (IMAGE,), "2 to 0"),
    ("SpaceToBatchND", lambda x: tf.space_to_batch(x, [2], [[0, 0]]), (MATRIX,), "[2]", "[2,3]"),
    ("DepthToSpace", lambda x: tf.nn.depth_to_space(x, 2), (IMAGE,), "[1,2,3,2]"),
    ("Pack", lambda x, y: tf.stack([x, y]), (MATRIX, floats(3, 2)), "[2,3]", "[3,2]"),
    ("Pad", lambda x: raw.Pad(input=x, paddings=[[1, 1]]), (MATRIX,), "[2,3]"),
    ("ReluGrad", lambda g, x: raw.ReluGrad(gradients=g, features=x), (MATRIX, floats(3)), "[2,3]", "[3]"),
    ("Reshape", lambda x: tf.reshape(x, [4, -1]), (MATRIX,), "[2,3]", "[4,-1]"),
    ("Reshape", lambda x: tf.reshape(x, [7]), (MATRIX,), "[2,3]", "[7]"),
    ("Select", lambda c, x: raw.Select(condition=c, x=x, y=-x), (flags(3), MATRIX), "[3]", "[2,3]"),
    ("Slice", lambda x: tf.slice(x, [1, 1], [2, 2]), (MATRIX,), "[2,3]", "[2,2]"),
    ("Softmax", lambda x: raw.Softmax(logits=x), (floats(),), "axis"),
    (
        "SparseSoftmaxCrossEntropyWithLogits",
        lambda x, y: raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=y),
        (MATRIX, np.int32([0, 3])),
        "labels[1] = 3",
    ),
    ("Split", lambda x: tf.split(x, 2, 1), (MATRIX,), "[2,3]"),
    ("Squeeze", lambda x: tf.squeeze(x, [0]), (MATRIX,), "[2,3]"),
    ("StatelessRandomGetKeyCounter", lambda s: tf.random.stateless_uniform([2], s), (integers(3),), "[3]"),
    ("StridedSlice", lambda x: x[2], (MATRIX,), "index 2", "[2,3]"),
    ("Sum", lambda x: tf.reduce_sum(x, 2), (MATRIX,), "2"),
    ("Sum", lambda x: tf.reduce_sum(x, [1, -1]), (MATRIX,), "[1,-1]"),
    ("Tile", lambda x: tf.tile(x, [2, 2, 2]), (MATRIX,), "[2,3]"),
    ("Transpose", lambda x: tf.transpose(x, [2, 0, 1]), (MATRIX,), "[2,3]"),
    ("Unpack", lambda x: raw.Unpack(value=x, num=2), (floats(4, 3),), "[2,3]"),
    (
        "UnsortedSegmentSum",
        lambda x, i: tf.math.unsorted_segment_sum(x, i, 3),
        (MATRIX, np.int32([0, 3])),
        "= 3",
    ),
]


@pytest.mark.parametrize("row", ROWS, ids=[row[0] for row in ROWS])
def test_bad_input_is_rejected_as_on_stock(row):
    op, function, arguments, *values = row
    with pytest.raises(tf.errors.OpError) as stock:
        function(*map(tf.constant, arguments))
    with pytest.raises(stock.type) as ours:
        traced(function, *arguments)(*arguments)
    for part in ("wootz_cluster", f"({op})", *values):
        assert part in ours.value.message


def test_a_function_works_again_after_an_error():
    compiled = traced(tf.gather, MATRIX, np.int32([0]))
    with pytest.raises(tf.errors.InvalidArgumentError):
        compiled(MATRIX, np.int32([2]))
    with watch() as activity:
        assert_close(compiled(MATRIX, np.int32([1])), MATRIX[1:])
    assert activity.calls == 1


def test_a_result_too_large_for_memory_is_refused():
    compiled = traced(lambda x: tf.tile(x, [2**21, 2**21]), MATRIX)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        compiled(MATRIX)
