"""Products, norms, attention and losses."""

import tensorflow as tf
from graph_draft import FLOAT, shape_of, step

from graph_steps.arithmetic import ACTIVATIONS

raw = tf.raw_ops


def weights(draft, shape, terms):
    """Scaled, so that a sum of so many terms does not saturate what follows it."""
    w = draft.shaped("float32", shape)
    return w * 0.125 if (terms or 0) > 16 else w


def finish(draft, y):
    """What Grappler and the engine fuse into the product before it."""
    if y.shape[-1] is not None and draft.chance(0.6):
        y = draft.one_of(tf.nn.bias_add, tf.add)(y, draft.shaped("float32", [y.shape[-1]]))
    if y.shape.is_fully_defined() and draft.chance(0.2):
        y += draft.broadcasting(y)
    return draft.choice(ACTIVATIONS)(y) if draft.chance(0.5) else y


@step(6)
def multiply(draft):
    x = draft.pick(FLOAT, range(2, 6), regular=True)
    flips_x, flips_w = draft.chance(0.3), draft.chance(0.3)
    depth = x.shape[-2 if flips_x else -1]
    batch = [draft.one_of(size, size, 1) for size in x.shape[:-2]][draft.one_of(0, 0, 1, 9) :]
    w = weights(draft, batch + [depth, draft.size()][:: -1 if flips_w else 1], depth)
    if draft.chance(0.1):
        return raw.BatchMatMulV3(x=x, y=w, Tout="float32", adj_x=flips_x, adj_y=flips_w)
    if draft.chance(0.2):
        return finish(draft, tf.matmul(w, x, not flips_w, not flips_x))
    return finish(draft, tf.matmul(x, w, flips_x, flips_w))


@step(2)
def einsum(draft):
    x = draft.pick(FLOAT, range(1, 6), regular=True)
    left = "abcde"[: x.shape.rank]
    sizes = dict(zip(left, x.shape, strict=True)) | {"y": draft.size(9), "z": draft.size(3)}
    right = "".join(draft.sample(list(sizes), draft.randint(0, min(4, len(sizes)))))
    letters = sorted({*left, *right})
    result = "".join(draft.sample(letters, draft.randint(0, len(letters))))
    if "a" not in right and "a" in result and draft.chance(0.5):
        left, result = left.replace("a", "..."), result.replace("a", "...")
    if not right:
        return tf.einsum(f"{left}->{result}", x)
    return tf.einsum(f"{left},{right}->{result}", x, draft.shaped("float32", [sizes[c] for c in right]))


@step()
def add_bias(draft):
    x, layout = draft.pick(FLOAT, range(2, 6), known=(1, -1)), draft.one_of("NHWC", "NCHW")
    bias = draft.shaped("float32", [x.shape[1 if layout == "NCHW" else -1]])
    return raw.BiasAdd(value=x, bias=bias, data_format=layout)


@step(2)
def softmax(draft):
    x = draft.pick(FLOAT, range(1, 6))
    return draft.one_of(tf.nn.softmax, tf.nn.log_softmax)(x, draft.one_of(-1, draft.axis(x)))


@step(2)
def cross_entropy(draft):
    x = draft.pick(FLOAT, [2], regular=True)
    if draft.chance(0.5):
        labels = draft.ids(x.shape[1], shape_of(x)[:1])
        return raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=labels)[0]
    if draft.chance(0.3):
        return tf.nn.sigmoid_cross_entropy_with_logits(tf.sigmoid(draft.like(x)), x)
    return raw.SoftmaxCrossEntropyWithLogits(features=x, labels=tf.nn.softmax(draft.like(x)))[0]


@step(2)
def normalize(draft):
    x = draft.pick(FLOAT, range(1, 6), known=[-1])
    mean, variance = tf.nn.moments(x, draft.one_of([-1], draft.axes(x)), keepdims=True)
    offset, scale = (draft.shaped("float32", [x.shape[-1]]) for _ in "ab")
    return tf.nn.batch_normalization(x, mean, variance, offset, scale, 0.01)


@step(2)
def attend(draft):
    queries = draft.pick(FLOAT, range(2, 5), known=[-1], regular=True)
    *batch, _, width = shape_of(queries)
    batch, count = [draft.one_of(size, size, size, 1) for size in batch], draft.size(129)
    keys = weights(draft, [*batch, count, width], width)
    scores = tf.matmul(queries, keys, transpose_b=True) * 0.5
    scores = draft.one_of(
        lambda: scores,
        lambda: scores + draft.broadcasting(scores),
        lambda: tf.where(draft.broadcasting(scores, "bool"), scores, draft.one_of(-1e9, -1e9, float("-inf"))),
        lambda: scores - 1e9 * (1 - tf.linalg.band_part(tf.ones(tf.shape(scores)[-2:]), -1, 0)),
    )()
    shares = tf.nn.softmax(scores)
    if draft.chance(0.3):
        shares = tf.nn.experimental.stateless_dropout(shares, 0.25, draft.shaped("int32", [2]))
    return shares @ draft.shaped("float32", [*batch, count, draft.size(65)])
