"""Linear algebra and the recurrent layer on numpy's arrays."""

import numpy as np
import pytest

import wootz
from wootz import layers, linalg, ops

generator = np.random.default_rng(0)


def in_a_record(a):
    record = np.zeros(a.shape, [("flag", "u1"), ("value", a.dtype)])
    record["value"] = a
    return record["value"]


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "sliced": lambda a: a.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "record": in_a_record,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_numpy_s_answer(layout, dtype):
    tall, b = generator.normal(size=(7, 4)).astype(dtype), generator.normal(size=(7, 3)).astype(dtype)
    square, positive = tall[:4] + 5 * np.eye(4, dtype=dtype), tall.T @ tall + np.eye(4, dtype=dtype)
    for actual, expected in [
        (linalg.matmul(layout(tall.T), layout(b)), tall.T @ b),
        (linalg.solve(layout(square), layout(b[:4])), np.linalg.solve(square, b[:4])),
        (linalg.lstsq(layout(tall), layout(b)), np.linalg.lstsq(tall, b, rcond=None)[0]),
        (linalg.cholesky(layout(positive)), np.linalg.cholesky(positive)),
    ]:
        assert (actual.dtype, actual.shape) == (dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_solver_does_not_read_rows_as_columns(order):
    x = linalg.solve(np.array([[85, 90], [1, -1]], order=order), [400, 0])
    assert x.tolist() == pytest.approx([400 / 175, 400 / 175], rel=1e-14)


def test_vectors_types_and_empty_matrices_are_as_in_numpy():
    matrix, vector = np.arange(6.0).reshape(2, 3), np.float32([1, 2, 3])
    repeated = np.broadcast_to(vector, (3, 3))
    for a, b in [
        (matrix, vector),
        (vector, matrix.T),
        (vector, vector),
        (repeated, repeated),
        (matrix[:, :0], matrix[:0]),
    ]:
        product = linalg.matmul(a, b)
        assert (type(product), product.dtype, product.tolist()) == (
            type(a @ b),
            (a @ b).dtype,
            (a @ b).tolist(),
        )
    assert linalg.lstsq([[1, 1]], [2]).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: linalg.solve([[1, 2], [2, 4]], [1, 2]), np.linalg.LinAlgError, "singular"),
        (lambda: linalg.cholesky([[1, 2], [2, 1]]), np.linalg.LinAlgError, "positive definite"),
        (lambda: linalg.matmul(np.ones((2, 3)), np.ones((4, 5))), ValueError, "'a'.*'b'|'b'.*'a'"),
        (lambda: linalg.solve(np.ones((2, 3)), [1, 2]), ValueError, "'a'.*square"),
        (lambda: linalg.solve([1, 2], [1, 2]), ValueError, "'a' has the shape .* must be a matrix"),
        (lambda: linalg.matmul([1], np.ones((1, 1, 1))), ValueError, "'b' has the shape"),
        (lambda: linalg.lstsq([[1j]], [1]), TypeError, "'a' must hold real numbers"),
    ],
)
def test_a_bad_matrix_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(("cell", "sequences"), [("lstm", True), ("gru", False), ("simple_rnn", True)])
def test_the_direct_layer_is_the_graph_s_forward_and_backward(cell, sequences):
    def numbers(*shape):
        return generator.normal(size=shape)

    x, mask = numbers(2, 4, 3), np.array([[1, 1, 0, 1], [0, 1, 1, 0]], bool)
    first = {name: numbers(2, 5) for name in ("hc" if cell == "lstm" else "h")}
    options = {"sequences": sequences, "direction": "backward", "activation": "softsign"}

    graph = wootz.Graph()
    inputs = {name: graph.input(name, array.shape) for name, array in ({"x": x} | first).items()}
    states = {name: inputs[name] for name in first}
    built = layers.recurrent(inputs["x"], cell, 5, mask=graph.constant(mask), name="r", **states, **options)
    results = [value for value in built if value is not None]
    seeds = [numbers(*value.shape) for value in results]
    total = sum(ops.sum(value * seed) for value, seed in zip(results, seeds, strict=True))
    model = wootz.Model(inputs.values(), results + ops.gradients(total, inputs.values()), "cpu")
    model.compile(inputs.values(), total, wootz.Optimizer("sgd", 1))
    names = [f"r/{name}" for name in ("kernel", "recurrent_kernel", "bias")]
    weights = [model.get_weight(name) for name in names]
    expected = model.predict({"x": x} | first)
    model.train({"x": x} | first)
    expected += [weight - model.get_weight(name) for name, weight in zip(names, weights, strict=True)]

    layer = wootz.recurrent.Layer(cell, *weights, **options, device="cpu")
    by = layer.backward(x, *seeds, mask=mask, **first)
    actual = [
        *layer.forward(x, mask=mask, **first),
        by.x,
        by.h,
        by.c,
        by.kernel,
        by.recurrent_kernel,
        by.bias,
    ]
    for ours, theirs in zip([array for array in actual if array is not None], expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_direct_layer_names_a_wrong_operand():
    layer = wootz.recurrent.Layer("lstm", np.ones((3, 20)), np.ones((5, 20)))
    assert layer.backward(np.ones((1, 2, 3)), np.ones((1, 5))).bias is None
    with pytest.raises(ValueError, match=r"'x' is \[2, 3\], but must be \[batch, steps, inputs\]"):
        layer.forward(np.ones((2, 3)))
    with pytest.raises(ValueError, match="kernel"):
        layer.forward(np.ones((1, 2, 4)))
