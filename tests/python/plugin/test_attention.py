"""Einsum and attention give what stock TensorFlow gives, and attention keeps no matrix of scores."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from oracle import assert_close, compare, flags, floats, watch
from support import run_python

OPS = {"Einsum"}

SIZES = {"a": 2, "b": 3, "c": 4, "d": 5, "e": 6, "f": 1, "z": 0}
EQUATIONS = """
    ab,bc->ac ab,cb->ca abc,cde->abde abcd,cde->abe aecd,abcd->acbe acbe,aecd->abcd abc,acb->a ab,ab->ba
    a,b->ab ab,b->a a,a-> ,ab->ba abc,bd->d afb,fbc->cfa az,zb->ab zb,bc->zc abcd,dcae->eb aab,bcc->ac
    abc,ac->ba ca,cab->bc ab->ba abc->b aa-> aba->ba ab->ab
"""


def with_gradients(equation):
    def run(*operands):
        with tf.GradientTape() as tape:
            tape.watch(operands)
            result = tf.raw_ops.Einsum(inputs=operands, equation=equation)
            loss = tf.sin(result)
        return result, tape.gradient(loss, operands)

    return run


def check_einsum(equation, *shapes):
    operands = tuple(floats(*shape, low=-1, high=1, seed=i) for i, shape in enumerate(shapes))
    activity = compare(with_gradients(equation), operands, tolerance=2e-5)
    assert not activity.left
    assert "Einsum" in activity.claimed


@pytest.mark.parametrize("equation", EQUATIONS.split())
def test_einsum(equation):
    check_einsum(equation, *([SIZES[label] for label in term] for term in equation.split("->")[0].split(",")))


def test_einsum_broadcasts_an_ellipsis():
    check_einsum("...ab,...bc->...ac", (2, 1, 3, 4), (5, 4, 2))
    check_einsum("a...b,bc->c...a", (2, 3, 5, 4), (4, 6))
    check_einsum("...a,...a->...", (3, 1, 4), (2, 4))
    check_einsum("...aa->a...", (3, 2, 2))


PADDING = np.arange(9) < np.array([[9], [4], [0]])
MASK = flags(3, 12, 9)


def heads(**options):
    return layers.MultiHeadAttention(2, 8, seed=1, **options)


def groups(**options):
    return layers.GroupQueryAttention(8, 4, 2, **options)


def as_heads(x):
    return tf.reshape(x, [3, -1, 2, 5])


def bare(x, y, **options):
    return keras.ops.dot_product_attention(as_heads(x), as_heads(y), as_heads(y * y), **options)


# A layer's maker, and how it is called.
LAYERS = {
    "self": (heads, lambda f, x, y: f(x, x)),
    "cross": (lambda: heads(value_dim=5), lambda f, x, y: f(x, y)),
    "mask": (heads, lambda f, x, y: f(x, y, attention_mask=MASK)),
    "padding": (heads, lambda f, x, y: f(x, y, value_mask=PADDING)),
    "causal": (heads, lambda f, x, y: f(x, x, use_causal_mask=True)),
    "dropout": (lambda: heads(dropout=0.3), lambda f, x, y: f(x, y, training=True)),
    "everything": (
        lambda: heads(dropout=0.3),
        lambda f, x, y: f(y, y, value_mask=PADDING, use_causal_mask=True, training=True),
    ),
    "groups": (groups, lambda f, x, y: f(x, y, attention_mask=x[..., :9] > 0)),
    "groups with dropout": (lambda: groups(dropout=0.3), lambda f, x, y: f(x, y, training=True)),
    "luong": (layers.Attention, lambda f, x, y: f([x, y], use_causal_mask=True)),
    "function": (layers.Identity, lambda f, x, y: bare(x, y, bias=floats(1, 2, 12, 9), is_causal=True)),
    "scores": (heads, lambda f, x, y: f(x, y, return_attention_scores=True)[1]),
}
if not hasattr(keras.ops, "dot_product_attention"):
    del LAYERS["function"]


def step_of(name):
    keras.utils.set_random_seed(0)
    make, call = LAYERS[name]
    layer = make()

    def step(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            output = call(layer, x, y)
            loss = tf.sin(output)
        sources = [x, y, *(weight.value for weight in layer.trainable_weights)]
        return output, tape.gradient(loss, sources, unconnected_gradients="zero")

    return step


@pytest.mark.parametrize("name", LAYERS)
def test_attention_follows_stock(name):
    inputs = tf.constant(floats(3, 12, 10)), tf.constant(floats(3, 9, 10))
    # The first call makes the weights, and each call advances the seed.
    eager = step_of(name)
    expected = [eager(*inputs) for _ in range(2)][1]
    step = step_of(name)
    step(*inputs)
    with watch() as activity:
        assert_close(tf.function(step)(*inputs), expected, 5e-5)
    assert not activity.left
    assert len(activity.clusters) == 1


KERNELS_OF_ALL_STEPS = """
    import sys
    sys.path[:0] = sys.argv[1:]
    import tensorflow as tf, test_attention as tests

    for name in set(tests.LAYERS) - {"scores"}:
        step = tests.step_of(name)
        inputs = tf.ones([3, 12, 10]), tf.ones([3, 9, 10])
        step(*inputs)
        tf.function(step, input_signature=[tf.TensorSpec([None, *x.shape[1:]]) for x in inputs])(*inputs)
        print(name)
"""


def test_each_layer_runs_as_one_kernel_each_way():
    folder = Path(__file__).parent
    # It reads the CPU's profile.
    settings = {"WOOTZ_DEVICE": "cpu", "_WOOTZ_DEBUG": "profile", "TF_ENABLE_ONEDNN_OPTS": 1}
    done = run_python(KERNELS_OF_ALL_STEPS, folder, folder.parent, **settings)
    rows = [line.split() for line in done.stderr.split("  kernel\n")[1].splitlines()]
    assert not [row for row in rows if "softmax" in row]
    assert sum(int(row[1]) for row in rows if "attention" in row) == 2 * len(done.stdout.splitlines())
