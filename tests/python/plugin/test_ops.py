"""Each imported op gives what TensorFlow's own kernel gives."""

import importlib
import platform
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_close, compare, flags, floats, integers, traced, watch
from support import Worker
from tensorflow.python.framework import op_def_library
from tensorflow.python.ops import gen_array_ops, gen_bitwise_ops, gen_math_ops, gen_nn_ops

raw = tf.raw_ops
LISTING = runpy.run_path(str(Path(__file__).parents[3] / "scripts/list_ops.py"))

SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, 2.5, -3.5, 6, 7, 50, -50], "float32")
GRID = tuple(np.meshgrid(SPECIAL, SPECIAL))

FLOAT = [(floats(3, 17),), (SPECIAL,), (floats(),), (floats(0, 3),)]
INTEGER = [(integers(3, 17),), (integers(0),)]
SAME_SHAPE = [(floats(3, 17), floats(3, 17, seed=1)), GRID, (floats(0), floats(0))]
BROADCAST = [*SAME_SHAPE, (floats(2, 1, 5), floats(3, 1)), (floats(), floats(17)), (floats(0, 1), floats(4))]
DIVISORS = np.array([-7, -2, -1, 1, 3], "int64")
INTEGER_PAIRS = [(integers(17, 1, dtype="int64"), DIVISORS), (np.int64([2**62 + 1]), DIVISORS)]
FLAG_PAIRS = [(flags(3, 1), flags(17))]
CUBE = floats(3, 4, 5)
CUBES = [(CUBE,), (floats(1, 17, 1),), (floats(2, 0, 3),)]
COORDINATES = [(17, 2), (2, 5, 3), (4, 1), (3,), (0, 2), (2, 0)]
NAN_ROWS = [(np.float32([[[1, np.nan, 2]], [[np.inf, 0, -np.inf]], [[-np.inf] * 3]]),)]


def plain(op):
    """The op, with its inputs by position."""
    name = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", op).lower()
    modules = (gen_math_ops, gen_nn_ops, gen_array_ops, gen_bitwise_ops)
    return next(getattr(m, n) for m in modules for n in (name, f"_{name}") if hasattr(m, n))


def each(ops, cases):
    return [(op, plain(op), cases) for op in ops.split()]


def reductions(ops, cases):
    def over_axes(reduce):
        axes = [0, [1], [-1, 0], [0, 1, 2], np.int64([])]
        return lambda x: [reduce(x, axis) for axis in axes] + [reduce(x, [1, 2], keep_dims=True)]

    return [(op, over_axes(plain(op)), cases) for op in ops.split()]


def gradient(function):
    def differentiate(*inputs):
        sources = [x for x in inputs if x.dtype == tf.float32]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            result = tf.sin(function(*inputs))
        return [tf.convert_to_tensor(slope) for slope in tape.gradient(result, sources)]

    return differentiate


def draw(seed, x):
    return tf.random.stateless_uniform(tf.shape(x), seed)


def casts(x):
    return [tf.cast(x, dtype) for dtype in ("float32", "int32", "int64", "bool")]


def scans(scan):
    return lambda x: [scan(x, 1), scan(x, -1, True), scan(x, 0, False, True), scan(x, 1, True, True)]


def products(multiply):
    return lambda a, b: [multiply(a, b), multiply(a, a, True, False), multiply(b, b, False, True)]


ROWS = [
    *each("Abs Ceil Cos Erf Erfc Exp Expm1 Floor Inv Log Log1p Neg Reciprocal Rint Round Rsqrt", FLOAT),
    *each("Sign Sin Sqrt Square IsFinite IsInf IsNan ZerosLike OnesLike", FLOAT),
    *each("Tan Acos Asin Atan Cosh Sinh Acosh Asinh Atanh", [*FLOAT, (np.float32([1e-9, -89, 1e30]),)]),
    *each("Atan2", BROADCAST),
    *each("Elu LeakyRelu Relu Relu6 Selu Sigmoid Softplus Softsign Tanh", FLOAT),
    *each("Abs Neg Sign Square Relu Relu6 ZerosLike", INTEGER),
    *each("ReciprocalGrad RsqrtGrad SqrtGrad SigmoidGrad TanhGrad", SAME_SHAPE),
    *each("EluGrad LeakyReluGrad ReluGrad Relu6Grad SeluGrad SoftplusGrad SoftsignGrad", SAME_SHAPE),
    *each("Add AddV2 Sub Mul Div RealDiv FloorDiv Pow Maximum Minimum SquaredDifference", BROADCAST),
    *each("DivNoNan MulNoNan Xdivy Xlogy Xlog1py", BROADCAST),
    *each("Equal NotEqual Less LessEqual Greater GreaterEqual", BROADCAST),
    *each("AddV2 Sub Mul FloorDiv FloorMod Maximum Minimum Equal Less GreaterEqual", INTEGER_PAIRS),
    *each("LogicalAnd LogicalOr Equal NotEqual", FLAG_PAIRS),
    *each("BitwiseAnd BitwiseOr", INTEGER_PAIRS),
    ("Bitcast", lambda x: tf.bitcast(x, "int32"), FLOAT),
    *each("LogicalNot", [(flags(17),)]),
    ("Equal", lambda x, y: (x == y, x != y), [*BROADCAST, (floats(2), floats(3))]),
    ("AddN", lambda x, y: tf.add_n([x, y, tf.sin(x)]), SAME_SHAPE),
    ("Cast", casts, [(floats(17, low=-9, high=9),)]),
    ("Cast", casts, [(np.int64([0, -1, 2**31, 2**53 + 2**29 + 1]),)]),
    ("Cast", casts, [(flags(17),)]),
    *each("Select", [(flags(*shape), floats(3, 3), floats(3, 3, seed=1)) for shape in ([], [3], [3, 3])]),
    *each("SelectV2", [(flags(3), floats(3, 3), floats()), (flags(14, 14), *GRID)]),
    # Reductions.
    *reductions("Sum Prod Max Min Mean", CUBES + NAN_ROWS),
    *reductions("Sum Prod Max Min", [(integers(3, 4, 5),), (integers(2, 0, 3),)]),
    *reductions("All Any", [(flags(3, 2, 2),), (flags(2, 0, 3),)]),
    (
        "ArgMax",
        lambda x: (tf.argmax(x, -1), tf.argmax(x, 0, "int32")),
        [*CUBES, (np.ones_like(CUBE),), *NAN_ROWS],
    ),
    ("ArgMin", lambda x: tf.argmin(x, 1), [(integers(5, 17),)]),
    ("L2Loss", tf.nn.l2_loss, CUBES),
    (
        "UnsortedSegmentSum",
        lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 5),
        [(CUBE, integers(3, 4, low=-1, high=5)), (floats(0, 2), integers(0))],
    ),
    (
        "UnsortedSegmentSum",
        lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 5),
        [
            (integers(n, width, dtype="int64"), integers(n, low=-1, high=5))
            for n, width in ((9000, 1), (7, 19))
        ],
    ),
    ("Cumsum", scans(tf.cumsum), CUBES + NAN_ROWS),
    ("Cumsum", scans(tf.cumsum), [(integers(3, 4, 17),)]),
    ("Cumprod", scans(tf.math.cumprod), CUBES + NAN_ROWS),
    ("TopKV2", lambda x: [tf.math.top_k(x, k) for k in (0, 1, 3, 17)], [(np.round(floats(2, 3, 17)),)]),
    ("TopKV2", lambda x: (tf.sort(x), tf.argsort(x, stable=True)), [(integers(5, 17),)]),
    (
        "InTopKV2",
        lambda x, ids: [tf.math.in_top_k(ids, x, k) for k in (0, 1, 3)],
        [
            (np.round(floats(40, 5)), integers(40, low=-1, high=6)),
            (NAN_ROWS[0][0][:, 0], np.int32([2, 1, 0])),
        ],
    ),
    # Shapes.
    *each("Shape Size Rank", [*CUBES, (floats(),)]),
    ("ShapeN", lambda x, y: tf.shape_n([x, y], "int64"), BROADCAST),
    ("EnsureShape", lambda x: tf.ensure_shape(x, [None, 4, 5]), [(CUBE,), (floats(0, 4, 5),)]),
    ("Range", lambda x: tf.range(tf.size(x), 2, -3), [(CUBE,)]),
    ("Range", lambda x: tf.range(0.5, tf.cast(tf.size(x), "float32"), 0.3), [(CUBE,)]),
    ("BroadcastArgs", lambda x, y: tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(y)), BROADCAST),
    (
        "BroadcastGradientArgs",
        lambda x, y: raw.BroadcastGradientArgs(s0=tf.shape(x), s1=tf.shape(y)),
        BROADCAST,
    ),
    (
        "ConcatOffset",
        lambda x, y: raw.ConcatOffset(concat_dim=-2, shape=[tf.shape(x), tf.shape(y), tf.shape(x)]),
        [(CUBE, floats(3, 2, 5))],
    ),
    (
        "DynamicStitch",
        lambda x, y: tf.dynamic_stitch([[[0, 3], [1, 2]], 1], [x, y]),
        [(floats(2, 2, 3), floats(3)), (floats(2, 2), floats())],
    ),
    ("InvertPermutation", lambda x: tf.math.invert_permutation(tf.shape(x)), [(floats(2, 0, 3, 1),)]),
    # Arrays.
    ("Fill", lambda x, value: tf.fill(tf.shape(x), value), [(CUBE, floats()), (floats(0), floats())]),
    (
        "OneHot",
        lambda ids: (tf.one_hot(ids, 5), tf.one_hot(ids, 3, 7, -1, axis=0), tf.one_hot(ids, 0)),
        [(integers(3, 17, dtype="int64"),), (np.int64(2),)],
    ),
    (
        "BroadcastTo",
        lambda x, y: tf.broadcast_to(x, tf.shape(y)),
        [(floats(4, 1), CUBE), (floats(), floats(0))],
    ),
    ("ExpandDims", lambda x: (tf.expand_dims(x, -1), tf.expand_dims(x, 1)), CUBES),
    ("Reshape", lambda x: tf.reshape(x, [tf.shape(x)[0], -1]), CUBES),
    ("ReverseV2", lambda x: tf.reverse(x, [0, -1]), CUBES),
    ("Squeeze", lambda x: (tf.squeeze(x), tf.squeeze(x, [-1])), [(floats(1, 17, 1),)]),
    ("Tile", lambda x: (tf.tile(x, [2, 1, 3]), tf.tile(x, [0, 1, 1])), CUBES),
    ("Transpose", lambda x: (tf.transpose(x, [1, 2, 0]), tf.transpose(x)), CUBES),
    ("ConcatV2", lambda x, y: tf.concat([x, y, x], -2), [(CUBE, floats(3, 1, 5)), (CUBE, floats(3, 0, 5))]),
    ("Pack", lambda x, y: (tf.stack([x, y]), tf.stack([x, y, x], -1)), SAME_SHAPE),
    ("Pad", lambda x: tf.pad(x, [[1, 0], [0, 0], [2, 3]]), CUBES),
    ("PadV2", lambda x: tf.pad(x, [[1, 2]], constant_values=True), [(flags(5),)]),
    (
        "GatherV2",
        lambda x, ids: (
            tf.gather(x, ids),
            tf.gather(x, ids, axis=-1),
            tf.gather(x, ids, axis=2, batch_dims=1),
        ),
        [(CUBE, integers(3, 17, low=0, high=3)), (CUBE, integers(3, 0))],
    ),
    ("GatherNd", tf.gather_nd, [(CUBE, integers(*shape, low=0, high=3)) for shape in COORDINATES]),
    (
        "ScatterNd",
        lambda x, at: tf.scatter_nd(at, tf.gather_nd(x, at), tf.shape(x)),
        [(CUBE, integers(*shape, low=0, high=3)) for shape in COORDINATES[:3]],
    ),
    ("MatrixBandPart", lambda x: [tf.linalg.band_part(x, *band) for band in ((-1, 0), (1, 2))], [(CUBE,)]),
    ("MatrixDiagV3", tf.linalg.diag, CUBES),
    ("MatrixDiagPartV3", tf.linalg.diag_part, CUBES),
    ("MatrixSetDiagV3", tf.linalg.set_diag, [(CUBE, floats(3, 4)), (floats(3, 2), floats(2))]),
    ("Slice", lambda x: tf.slice(x, [1, 0, 1], [-1, 0, 2]), [(CUBE,)]),
    ("Slice", lambda x: tf.slice(x, [1, 1, 1], [-1, 2, 2]), [(CUBE,)]),
    ("Split", lambda x: tf.split(x, 2, 1), [(CUBE,), (floats(2, 0, 3),)]),
    ("SplitV", lambda x: tf.split(x, [1, -1, 0], -1), CUBES),
    ("StridedSlice", lambda x: (x[-1], x[..., None, ::-2], x[:9, 1:-1:2, 0], x[5:], x[None, ...]), CUBES),
    ("StridedSliceGrad", gradient(lambda x: x[-1, None, ::-2]), CUBES),
    ("Unpack", lambda x: tf.unstack(x, 4, -2), [(CUBE,), (floats(4, 0),)]),
    # Layers and losses.
    (
        "MatMul",
        products(gen_math_ops.mat_mul),
        [(floats(m, k), floats(k, n)) for m, k, n in ((3, 17, 5), (2, 0, 3), (1, 1, 1))],
    ),
    (
        "BatchMatMulV2",
        products(gen_math_ops.batch_mat_mul_v2),
        [(floats(2, 1, 3, 4), CUBE), (CUBE, floats(5, 2))],
    ),
    ("BatchMatMulV3", lambda a, b: raw.BatchMatMulV3(x=a, y=b, Tout="float32"), [(CUBE, floats(5, 2))]),
    *each("BiasAdd", [(CUBE, floats(5)), (floats(0, 2), floats(2))]),
    *each("BiasAddGrad", CUBES),
    *each("Softmax LogSoftmax", CUBES + NAN_ROWS),
    *each(
        "SoftmaxCrossEntropyWithLogits",
        [(floats(3, 17), floats(3, 17, low=0, high=0.1)), (floats(1, 4), floats(2, 1)), (floats(0, 3),) * 2],
    ),
    *each(
        "SparseSoftmaxCrossEntropyWithLogits",
        [(floats(5, 17), integers(5, low=0)), (floats(0, 3), integers(0))],
    ),
    ("StatelessRandomUniformV2", draw, [(np.int32([1, -2]), CUBE)]),
    ("StatelessRandomGetKeyCounter", draw, [(np.int64([2**40, -2]), floats(0))]),
    (
        "StatelessRandomNormalV2",
        lambda seed, x: tf.random.stateless_normal(tf.shape(x), seed),
        [(np.int32([1, -2]), x) for x in (floats(33, 31), CUBE, floats(), floats(0))],
    ),
    # Gradients bring shape arithmetic of their own.
    ("DynamicStitch", gradient(lambda x: tf.reduce_mean(x, [0, 2])), CUBES[:2]),
    ("Equal", gradient(lambda x: tf.reduce_max(x, 1)), CUBES[:2]),
    ("Slice", gradient(lambda x, y: tf.concat([x, y], 1)), [(CUBE, floats(3, 2, 5))]),
    ("Sum", gradient(lambda x: tf.tile(x, [2, 1, 3])), CUBES),
    ("UnsortedSegmentSum", gradient(tf.gather), [(CUBE, integers(17, low=0, high=3))]),
    ("Pow", gradient(tf.pow), [(floats(3, 1, low=0), floats(17, low=1))]),
]


@pytest.mark.parametrize(("op", "function", "cases"), ROWS, ids=[row[0] for row in ROWS])
def test_op_follows_stock(op, function, cases):
    activity = compare(function, *cases, tolerance=1e-5)
    assert not activity.left
    assert op in activity.claimed
    assert activity.calls == len(cases)


FORWARDERS = {
    "Identity": tf.identity,
    "IdentityN": lambda x: tf.identity_n([x, x > 0]),
    "PreventGradient": lambda x: raw.PreventGradient(input=x),
    "Snapshot": lambda x: raw.Snapshot(input=x),
    "StopGradient": tf.stop_gradient,
}


@pytest.mark.parametrize("forward", FORWARDERS.values(), ids=FORWARDERS)
def test_passing_a_value_on_does_not_split_a_cluster(forward):
    activity = compare(lambda x: tf.exp(tf.nest.flatten(forward(x * x))[0]) - x, (CUBE,))
    assert not activity.left
    assert len(activity.clusters) == 1


def run_fusions():
    """Returns the ops that were claimed in graphs that Grappler fuses. Fusing needs known shapes."""

    def dense(activation):
        return lambda x, w, b: activation(tf.nn.bias_add(x @ w, b))

    activations = [
        tf.identity,
        tf.nn.relu,
        tf.nn.relu6,
        tf.nn.elu,
        tf.tanh,
        tf.sigmoid,
        tf.nn.gelu,
        tf.nn.silu,
    ]
    activations += [lambda y: tf.nn.leaky_relu(y, 0.3), lambda y: tf.nn.gelu(y, approximate=True)]
    functions = [
        *map(dense, activations),
        lambda x, w, b: tf.nn.bias_add(x @ w, b) + tf.sin(x[:, :3]),
        lambda x, w, b: x @ w + b,
        lambda x, w, b: (x[None, None] @ w[None, None]) * 0.5 + b[None, None, None],
        lambda x, *_: x * tf.sigmoid(x),
        lambda x, *_: x * tf.tanh(tf.nn.softplus(x)),
        lambda x, *_: tf.nn.relu6(tf.exp(tf.math.rsqrt(tf.abs(x)))),
    ]
    arguments = [tf.constant(value) for value in (floats(4, 5), floats(5, 3), floats(3))]
    with watch() as activity:
        for function in functions:
            padded = tf.function(lambda x, w, b, f=function: (f(x, w, b), tf.sin(w) * w + tf.cos(w) / w))
            assert_close(padded(*arguments)[0], function(*arguments), 1e-5)
    assert not activity.left
    return activity.claimed


def run_onednn_fusions():
    """Grappler makes _MklLayerNorm of tf-keras's layer, and only a graph can hold it."""

    def layer_norm(x, scale, offset):
        return op_def_library.apply_op("_MklLayerNorm", "norm", x=x, scale=scale, offset=offset, epsilon=0.01)

    arguments = CUBE, floats(5), floats(5, seed=1)
    with watch() as stock:
        expected = tf.function(layer_norm)(*arguments)
    with watch() as activity:
        assert_close(traced(layer_norm, *arguments)(*arguments), expected, 1e-5)
    assert stock.calls == 0
    return activity.claimed | run_fusions()


FUSED = {"_FusedMatMul", "_UnaryOpsComposition"}
FUSED_FOR_ONEDNN = {"_MklFusedBatchMatMulV2", "_MklFusedMish", "_MklLayerNorm", "_MklSwish"}


def test_grapplers_fusions():
    assert run_fusions() >= FUSED


@pytest.mark.skipif(platform.system() != "Linux", reason="TensorFlow has oneDNN only on Linux")
def test_grapplers_fusions_for_onednn():
    worker = Worker(TF_ENABLE_ONEDNN_OPTS=1)
    try:
        claimed = worker.run(run_onednn_fusions)
    finally:
        worker.close()
    assert claimed >= FUSED_FOR_ONEDNN


def ops_tested_elsewhere():
    """A test file beside this one names the ops that it covers in a set, OPS."""
    paths = Path(__file__).parent.glob("test_*.py")
    return {op for path in paths for op in getattr(importlib.import_module(path.stem), "OPS", ())}


def test_every_rule_is_tested():
    tested = {row[0] for row in ROWS} | set(FORWARDERS) | FUSED | FUSED_FOR_ONEDNN | ops_tested_elsewhere()
    tested |= {"Const", "NoOp", "WootzRecurrent", "WootzRecurrentGrad"}
    assert {op for ops in LISTING["families"]().values() for op in ops} <= tested


def test_the_page_of_ops_is_current():
    assert LISTING["PAGE"].read_text() == LISTING["page"](), "run scripts/list_ops.py"


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_random_streams_are_stocks_bit_for_bit(dtype):
    compiled = traced(draw, np.zeros(2, dtype), CUBE)
    with watch() as activity:
        for seed in ([0, 0], [-1, 7], [np.iinfo(dtype).max, np.iinfo(dtype).min]):
            for count in (1, 3, 17, 100_003):
                arguments = np.array(seed, dtype), floats(count)
                np.testing.assert_array_equal(compiled(*arguments), draw(*arguments))
    assert activity.calls == 12
    assert activity.compilations == 4
