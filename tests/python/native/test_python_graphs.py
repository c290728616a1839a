"""Values, ops, layers and losses from Python: that each name and argument reaches what it should."""

import gc
import math

import numpy as np
import pytest

import wootz
from wootz import layers, losses, ops

generator = np.random.default_rng(0)
X = generator.uniform(-2, 2, (3, 4, 5)).astype(np.float32)


def apply(function, array=X):
    """Runs a function of one value, whose first size is not fixed."""
    x = wootz.Graph().input("x", (None, *array.shape[1:]), array.dtype)
    y = function(x)
    result = wootz.Model(x, y, "cpu").predict(array)
    assert y.dtype == result.dtype
    assert all(size in (None, actual) for size, actual in zip(y.shape, result.shape, strict=True))
    return result


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@pytest.mark.parametrize(
    "expression",
    [
        "(x + 1) * (2 - x) / 3 - (1 + x) + 2 * -x + 1 / (abs(x) + 1)",
        "abs(x) ** 1.5 + 2**x",
        "X[0] - x * np.float64(2) + [1, 2, 3, 4, 5]",
        "x @ X[0].T + X[0, :, :4] @ x[:, :, :4]",
        "((x < 1) & (x >= -1)) | ~(x > -1.5)",
        "(x <= X[0]) != (x == X[1])",
        *("x[1]", "x[-1]", "x[:, -1]", "x[..., 2]", "x[1, 2, 3]", "x[np.int64(1)]", "x[1:]", "x[:, ::-1]"),
        *("x[-2:, 3:0:-2, :99]", "x[None]", "x[:, None, ..., None]", "x[:, 2:2]", "(x > 0)[:, 1]"),
    ],
)
def test_operators_and_indices_are_numpy_s(expression):
    def function(x):
        return eval(expression, globals(), {"x": x})

    assert_close(apply(function), function(X))


@pytest.mark.parametrize(
    "expression",
    [
        *(
            f"m.{name}(x)"
            for name in ("abs", "sign", "exp", "expm1", "sin", "cos", "floor", "ceil", "round", "tanh")
        ),
        *(f"m.{name}(abs(x))" for name in ("sqrt", "log", "log1p")),
        *(
            "m.sum(x)",
            "m.sum(x, ())",
            "m.mean(x, (0, -1))",
            "m.max(x, 1, keepdims=True)",
            "m.min(x, axis=-1)",
        ),
        *("m.maximum(x, 0.5)", "m.minimum(0.5, x)", "m.where(x > 0, x, 2)", "m.where(x > 0, 1, -1)"),
        *("m.argmax(x, 1)", "m.cumsum(x, 1)", "m.reshape(x, (-1, 10))", "m.transpose(x)"),
        *("m.transpose(x, (1, 0, 2))", "m.einsum('bij,bkj->bik', x, x)", "m.matmul(x, X[0].T)"),
    ],
)
def test_ops_of_the_same_name_are_numpy_s(expression):
    actual = apply(lambda x: eval(expression, globals(), {"x": x, "m": ops}))
    assert_close(actual, eval(expression, globals(), {"x": X, "m": np}))


def test_the_other_ops():
    assert_close(apply(ops.atan), np.arctan(X))
    assert_close(apply(ops.erf), np.vectorize(math.erf)(X))
    assert_close(apply(ops.softmax), softmax(X))
    assert_close(apply(ops.log_softmax), np.log(softmax(X)))
    assert_close(apply(ops.relu), np.maximum(X, 0))
    assert_close(apply(ops.sigmoid), 1 / (1 + np.exp(-X)))
    assert_close(apply(lambda x: ops.activate(x, "softsign")), X / (1 + abs(X)))
    assert_close(apply(ops.flatten), X.reshape(3, 20))
    assert_close(apply(lambda x: ops.reshape(x, (*x.shape[:1], 2, 10))), X.reshape(3, 2, 10))
    assert_close(apply(lambda x: ops.broadcast(x[0], (2, 4, 5))), [X[0], X[0]])
    assert_close(apply(lambda x: ops.concat([x, -x], 1)), np.concatenate([X, -X], 1))
    padded = np.pad(X, [(0, 0), (1, 0), (0, 2)], constant_values=7)
    assert_close(apply(lambda x: ops.pad(x, (0, 1, 0), (0, 0, 2), fill=7)), padded)
    assert_close(apply(lambda x: ops.gather(x, [3, 0], axis=1)), X[:, [3, 0]])
    assert_close(apply(lambda x: ops.one_hot(ops.argmax(x), 5)), np.eye(5)[X.argmax(-1)])
    assert_close(apply(lambda x: ops.cast(x, np.int32)), X.astype(np.int32))
    assert_close(apply(lambda x: ops.resize(x[..., None], 8, 5, "nearest")), X.repeat(2, 1)[..., None])
    assert_close(apply(lambda x: ops.gradients(x * x * ops.stop_gradient(x), [x])[0]), 2 * X * X)
    assert apply(ops.random_uniform).min() >= 0 > apply(ops.random_normal).min()
    assert apply(lambda x: x + (2**60 + 1), np.array([1])) == [2**60 + 2]


def test_losses():
    ids, error = np.arange(12).reshape(3, 4) % 5, abs(X)
    assert_close(apply(lambda x: losses.squared_error(x, 2 * x)), error**2)
    assert_close(apply(lambda x: losses.absolute_error(x, 2 * x)), error)
    assert_close(apply(lambda x: losses.huber(x, 2 * x)), np.where(error < 1, error**2 / 2, error - 0.5))
    assert_close(apply(lambda x: losses.binary_cross_entropy(x, x * 0)), np.log1p(np.exp(X)))
    graph = wootz.Graph()
    loss = losses.cross_entropy(graph.constant(X), graph.constant(ids))
    assert_close(wootz.Model([], loss).predict(), -np.log((softmax(X) * np.eye(5)[ids]).sum(-1)))


def test_the_options_of_layers_shape_their_results_and_weights():
    graph = wootz.Graph()
    images, ids = graph.input("images", (None, 9, 12, 4)), graph.input("ids", (None, None), "int32")
    words = layers.embedding(ids, 11, 6, name="words")
    both = layers.recurrent(words, "lstm", 5, sequences=True, direction="bidirectional", mask=ids != 0)
    last = layers.recurrent(words, "gru", 10, h=both.h, name="gru")
    results = [
        (layers.conv(images, 6, (3, 1), strides=(2, 3), groups=2, bias=False, name="a"), (None, 4, 4, 6)),
        (layers.conv(images, 2, 3, "relu", dilations=(1, 2)), (None, 7, 8, 2)),
        (layers.conv(images, 2, 3, strides=2, padding="same", transposed=True), (None, 18, 24, 2)),
        (layers.pool(images, "mean", (3, 2)), (None, 3, 6, 4)),
        (layers.pool(images, strides=1, padding="same"), (None, 9, 12, 4)),
        (layers.group_norm(layers.layer_norm(layers.batch_norm(images)), 2), images.shape),
        (layers.dense(layers.dropout(words, 0.5), 3, name="b"), (None, None, 3)),
        (layers.attention(words, 2, 4, context=both.y, mask=ids != 0, causal=True), (None, None, 6)),
        (both.y, (None, None, 10)),
        (both.c, (None, 10)),
        (last.y, (None, 10)),
    ]
    assert [value.shape for value, _ in results] == [shape for _, shape in results]
    assert last.c is None
    model = wootz.Model([images, ids], [value for value, _ in results])
    weights = {info.name: info.shape for info in model.weights}
    assert "a/bias" not in weights
    assert [weights[name] for name in ("a/kernel", "b/bias", "gru/bias")] == [(3, 1, 2, 6), (3,), (2, 30)]


def test_a_value_keeps_its_graph():
    x = wootz.Graph().input("x", (None, 2), np.int32)
    gc.collect()
    assert repr(x * 2) == "Value(shape=(None, 2), dtype=int32)"
    assert {x: 1}[x] == 1


@pytest.mark.parametrize(
    ("expression", "error", "words"),
    [
        ("x + np.ones(3)", ValueError, "3"),
        ("x + wootz.Graph().input('y', 1)", ValueError, "graph"),
        ("x + 'one'", TypeError, "'b' must hold real numbers"),
        ("ops.argmax(x) * 0.5", TypeError, "'b' is float64, but must be int64"),
        ("ops.exp(X)", TypeError, "'x' must be a wootz.Value"),
        ("ops.maximum(1, 2)", TypeError, "'a' or 'b' must be a wootz.Value"),
        ("ops.concat([x, None], 0)", TypeError, r"'parts\[1\]' must be a wootz.Value"),
        ("ops.reshape(x, (2.5, 2))", TypeError, "'shape' has 2.5"),
        ("ops.reshape(x, [1] * 9)", ValueError, "'shape'.*9"),
        ("layers.dense(x, 3, 'rule')", ValueError, "'activation' is 'rule', but must be one of.*'relu'"),
        ("layers.dense(x, 0)", ValueError, "units"),
        ("layers.dense(x, 3, name='a\\0b')", ValueError, "'name' must not contain NUL"),
        ("layers.conv(x, 3, (1, 2, 3))", ValueError, "'size' is .* one integer or two"),
        ("wootz.Graph().input('y', 2, 'float64')", ValueError, "'dtype' is 'float64'"),
        ("wootz.Graph(-1)", ValueError, "'seed' is -1"),
        ("x[:, 4]", IndexError, "4 is outside an axis of size 4"),
        ("x[0, 0, 0, 0]", IndexError, "too many indices"),
        ("x[[0, 1]]", TypeError, "wootz.ops.gather"),
        ("bool(x > 0)", TypeError, "no truth"),
        ("list(x)", TypeError, "not iterable"),
    ],
)
def test_a_mistake_is_named(expression, error, words):
    with pytest.raises(error, match=words):
        eval(expression, globals(), {"x": wootz.Graph().input("x", (None, 4, 5))})
