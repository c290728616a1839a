"""Custom ops whose functions are in Python."""

import signal

import numpy as np
import pytest

import wootz
from wootz import ops


def test_an_op_with_a_gradient_is_trained_through_saved_and_loaded(tmp_path):
    def gradient(inputs, outputs, output_gradients):
        return [3 * inputs[0] ** 2 * output_gradients[0]]

    cube = wootz.register_op("python_cube", lambda x: x**3, gradient=gradient)
    graph = wootz.Graph()
    x = graph.input("x", (None,))
    y = cube(graph.weight("w", 1) * x)
    model = wootz.Model(x, y)
    model.compile(x, (y - 8) ** 2, wootz.Optimizer("sgd", 0.002))
    for _ in range(60):
        model.train([1, 1])
    model.save(tmp_path / "cube.wootz")
    assert wootz.load(tmp_path / "cube.wootz").predict([1, 2]) == pytest.approx([8, 64], rel=1e-4)


def test_several_inputs_and_outputs_of_other_types_and_shapes():
    def compute(x, descending):
        order = np.argsort(-x if descending else x)
        return order, x[order[0]]

    ranks = wootz.register_op(
        "python_ranks",
        compute,
        shapes=lambda x, descending: (x, ()),
        input_dtypes=["float32", bool],
        output_dtypes=[np.int32, "float32"],
    )
    graph = wootz.Graph()
    inputs = graph.input("x", (None,)), graph.input("descending", (), bool)
    order, first = wootz.Model(inputs, ranks(*inputs)).predict([2, 9, 4], True)
    assert (order.dtype, order.tolist(), first.tolist()) == (np.int32, [1, 2, 0], 9)


def test_what_the_functions_keep_or_change_does_no_harm():
    kept = []

    def compute(x):
        kept.append(x)
        x += 1
        return x

    def gradient(inputs, outputs, output_gradients):
        kept.append(inputs[0])
        return [None]

    keeper = wootz.register_op("python_keeper", compute, gradient=gradient)
    x = wootz.Graph().input("x", (None,))
    y = keeper(x)
    array = np.float32([1, 2])
    results = wootz.Model(x, [y, *ops.gradients(y, [x])]).predict(array)
    assert [each.tolist() for each in (array, kept[-1], *results)] == [[1, 2], [2, 3], [2, 3], [0, 0]]
    with pytest.raises(ValueError, match="after that had returned"):
        kept[0] + 1


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        ({"compute": lambda x: 1 / 0}, r"(?s)in <lambda>.*ZeroDivisionError"),
        ({"compute": lambda x: x[:1]}, r"'compute' gave the shape \(1,\), but 'shapes' gave \(2,\)"),
        ({"compute": lambda x: None}, "not NoneType"),
        ({"shapes": lambda x: "wide"}, "'shapes' has 'w'"),
        ({"gradient": lambda x, y, g: g[0]}, "'gradient' must return a list"),
        ({"gradient": lambda x, y, g: [*g, *g]}, "'gradient' gave 2 results, but must give 1"),
    ],
)
def test_a_failing_function_fails_the_call_and_says_why(functions, words, request):
    op = wootz.register_op(request.node.name[:80], **{"compute": abs} | functions)
    x = wootz.Graph().input("x", 2)
    with pytest.raises(ValueError, match=words):
        wootz.Model(x, op(x)).predict([1, 2])


def test_an_interrupt_in_a_function_is_still_an_interrupt():
    def interrupted(x):
        raise KeyboardInterrupt

    x = wootz.Graph().input("x", 2)
    model = wootz.Model(x, wootz.register_op("python_interrupted", interrupted)(x))
    with pytest.raises(KeyboardInterrupt):
        model.predict([1, 2])


def test_an_interrupt_while_sizes_are_tried_comes_at_once_and_only_once(request):
    # A process that is started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    interrupts = [KeyboardInterrupt]

    def shapes(shape):
        if interrupts:
            raise interrupts.pop()
        return shape

    op = wootz.register_op("python_interrupted_shapes", abs, shapes=shapes)
    graph = wootz.Graph()
    x = graph.input("x", (None,))
    with pytest.raises(KeyboardInterrupt):
        op(x)
    with pytest.raises(ValueError, match="is taken"):
        graph.input("x", (None,))


def test_a_bad_registration_is_refused():
    wootz.register_op("python_once", abs)
    with pytest.raises(ValueError, match="python_once"):
        wootz.register_op("python_once", abs)
    with pytest.raises(TypeError, match="'compute' must be a function"):
        wootz.register_op("python_other", None)
    with pytest.raises(ValueError, match=r"(?i)spir"):
        wootz.register_op("python_other", abs, spirv=b"no shader at all")
