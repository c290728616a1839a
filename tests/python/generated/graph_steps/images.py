"""Convolutions, pooling, resizing and batch norm."""

import tensorflow as tf
from graph_draft import ANY, FLOAT, require, step

from graph_steps.networks import finish, weights

raw = tf.raw_ops


def image(draft, dtypes=FLOAT):
    """Shapes that are drawn for other steps seldom have both pixels and channels."""
    if any(x.shape.rank == 4 for x in draft.values) and draft.chance(0.7):
        return draft.pick(dtypes, [4], known=[-1])
    most = 22 if draft.traits.is_large else 9
    channels = draft.one_of(3, 16, 32, 40, 64) if draft.traits.is_large else draft.size(9)
    shape = [draft.size(3), draft.randint(1, most), draft.randint(1, most), channels]
    if draft.traits.has_open_sizes:
        shape[draft.one_of(0, 0, 1, 2)] = None
    return draft.fresh(draft.choice(dtypes), shape)


def window(draft, x, sizes, may_be_explicit=True):
    """Strides and padding for a window that spans these sizes."""
    fits = all(size <= (have or 1) for size, have in zip(sizes, x.shape[1:3], strict=True))
    paddings = ["SAME", *(["VALID", "EXPLICIT"] if fits else [])]
    padding = draft.choice(paddings if may_be_explicit else paddings[:2])
    stride = draft.one_of(1, 1, 1, 2, 3)
    settings = {"strides": [1, stride, draft.one_of(stride, stride, 1, 2), 1], "padding": padding}
    if padding == "EXPLICIT":
        settings["explicit_paddings"] = [0, 0, *(draft.randrange(size) for size in sizes for _ in "ab"), 0, 0]
    return settings


def taps(draft):
    return [3, 3] if draft.chance(0.4) else [draft.one_of(1, 1, 2, 3, 4, 5) for _ in "hw"]


@step(4, resizes=True)
def convolve(draft):
    x, sizes = image(draft), taps(draft)
    dilations = [draft.one_of(1, 1, 1, 1, 2, 3) for _ in "hw"]
    settings = window(draft, x, [(size - 1) * d + 1 for size, d in zip(sizes, dilations, strict=True)])
    groups = 2 if x.shape[3] % 2 == 0 and draft.chance(0.1) else 1
    w = weights(draft, [*sizes, x.shape[3] // groups, draft.size(64) * groups], 4 * x.shape[3])
    return finish(draft, raw.Conv2D(input=x, filter=w, dilations=[1, *dilations, 1], **settings))


@step(2, resizes=True)
def convolve_depthwise(draft):
    x, sizes = image(draft), taps(draft)
    settings = window(draft, x, sizes)
    settings["strides"][2] = settings["strides"][1]
    w = draft.shaped("float32", [*sizes, x.shape[3], draft.one_of(1, 1, 2, 3)])
    return finish(draft, raw.DepthwiseConv2dNative(input=x, filter=w, **settings))


@step(resizes=True)
def convolve_transposed(draft):
    x, stride, channels = image(draft), draft.randint(1, 3), draft.size(32)
    w, sizes = weights(draft, [*taps(draft), channels, x.shape[3]], x.shape[3]), tf.shape(x)
    pixels = [sizes[axis] * stride - draft.randrange(stride) for axis in (1, 2)]
    return tf.nn.conv2d_transpose(x, w, [sizes[0], *pixels, channels], stride, "SAME")


@step(resizes=True)
def convolve_sequence(draft):
    x, size = draft.pick(FLOAT, [3], known=[-1]), draft.randint(1, 4)
    w = weights(draft, [size, x.shape[2], draft.size(65)], x.shape[2])
    if draft.chance(0.5):
        return finish(draft, tf.nn.conv1d(tf.pad(x, [[0, 0], [size - 1, 0], [0, 0]]), w, 1, "VALID"))
    return tf.nn.convolution(x, w, padding="SAME", dilations=draft.randint(1, 3))


@step(3, resizes=True)
def pool(draft):
    x, sizes, op = image(draft), taps(draft), draft.one_of("AvgPool", "MaxPool", "MaxPool", "MaxPoolV2")
    settings = window(draft, x, sizes, may_be_explicit=op == "MaxPool")
    return getattr(raw, op)(**{"value" if op == "AvgPool" else "input": x}, ksize=[1, *sizes, 1], **settings)


@step(2)
def resize(draft):
    alignment = draft.one_of({}, {"align_corners": True}, {"half_pixel_centers": True})
    resize = draft.one_of(raw.ResizeBilinear, raw.ResizeNearestNeighbor)
    return resize(images=image(draft), size=[draft.randint(1, 13), draft.randint(1, 13)], **alignment)


@step(2, resizes=True)
def move_blocks(draft):
    x, size = image(draft, ANY), draft.randint(2, 3)
    require(x.shape[1] and x.shape[2])
    paddings = [[0, -x.shape[axis] % size][:: draft.one_of(1, -1)] for axis in (1, 2)]
    if draft.chance(0.5):
        y = tf.space_to_batch(x, [size, size], paddings)
        return [y, tf.batch_to_space(tf.reverse(y, [0]), [size, size], [[0, 1], [draft.randint(0, 1), 0]])]
    y = tf.nn.space_to_depth(tf.pad(x, [[0, 0], *paddings, [0, 0]]), size)
    return [y, tf.nn.depth_to_space(tf.reverse(y, [3]), size)]


@step(2)
def batch_norm(draft):
    x = image(draft)
    scale, offset, mean, root = (draft.shaped("float32", [x.shape[3]]) for _ in range(4))
    settings = {"is_training": draft.chance(0.6), "exponential_avg_factor": draft.one_of(1, 0.25)}
    y, *statistics = tf.compat.v1.nn.fused_batch_norm(x, scale, offset, mean, root * root, 0.01, **settings)
    return [*statistics[: 2 * settings["is_training"]], tf.nn.relu(y) if draft.chance(0.4) else y]
