"""The functions that run the steps of `fit`, `evaluate` and `predict`."""

import abc
import contextlib
import functools
import gc
import itertools
from typing import Any

import keras
import tensorflow as tf
from keras.src.backend.tensorflow import trainer
from tensorflow.python.framework.none_tensor import NoneTensorSpec

from wootz import _library
from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import step_function
from wootz._tensorflow.private_function import PrivateFunction
from wootz._tensorflow.step_function import KINDS, StepFunction

_STAND_INS_FOR_NONE: tuple[type, ...] = (NoneTensorSpec,)
# Where Keras has this method, a None in the data of a generator reaches the step as an empty Optional.
if hasattr(keras.Model, "_autoconvert_optionals"):
    _STAND_INS_FOR_NONE += (tf.experimental.Optional, tf.OptionalSpec)


def patches(owner: type) -> list[Patch]:
    return [
        wrap(owner, f"make_{kind}_function", "self force", functools.partial(_wrap, kind)) for kind in KINDS
    ]


def can_run(model: Any) -> bool:
    """Returns whether the model's steps are plain graphs on the CPU."""
    return _obstacle(model) is None


def _obstacle(model: Any) -> str | None:
    if model.run_eagerly or tf.config.functions_run_eagerly() or not tf.executing_eagerly():
        return "its steps are not traced one by one"
    if obstacle := step_function.obstacle(model, model._distribute_strategy):
        return obstacle
    maker = getattr(type(model), "_make_function", None)
    if getattr(maker, "__module__", trainer.__name__) != trainer.__name__:
        return "it makes its own step functions"
    return None


def forget_stock_functions() -> None:
    """Has the models that ran before the hooks were installed make their step functions again."""
    for model in gc.get_objects():
        if issubclass(type(model), keras.Model):
            for name in (f"{kind}_function" for kind in KINDS):
                _, function = tf.__internal__.decorator.unwrap(getattr(model, name, None))
                if getattr(getattr(function, "__code__", None), "co_filename", None) == trainer.__file__:
                    setattr(model, name, None)


def _wrap(kind: str, stock: Function) -> Function:
    name = f"{kind}_function"
    step_class = _PredictFunction if kind == "predict" else _IteratorFunction

    def make_function(self: Any, force: bool = False) -> Any:
        before = getattr(self, name)
        result = stock(self, force)
        if (made := getattr(self, name)) is not before:
            if (obstacle := _obstacle(self)) is None:
                setattr(self, name, step_class(self, kind, made))
            elif not self.run_eagerly:
                _library.leave_to_tensorflow(f"{type(self).__name__}.{kind}_step", obstacle)
        return result

    return make_function


class _StepFunction(StepFunction, abc.ABC):
    def __init__(self, model: Any, kind: str, stock: Any) -> None:
        super().__init__(stock)
        step = getattr(model, f"{kind}_step")
        self._model = model
        self._step = PrivateFunction(
            lambda data: tf.distribute.get_strategy().run(step, args=(data,)),
            f"{kind}_step",
            trains=kind == "train",
        )

    @property
    def _concrete_variable_creation_fn(self) -> Any:
        """The graph that the TensorBoard callback draws, where Keras's function is a `tf.function`."""
        return self._step.first_trace

    def __call__(self, source: Any) -> Any:
        return self._run(source) if step_function.is_plain_call() else self._stock(source)

    @abc.abstractmethod
    def _run(self, source: Any) -> Any: ...


class _IteratorFunction(_StepFunction):
    """Trains or tests on the next `steps_per_execution` batches, and returns the last one's logs."""

    def __init__(self, model: Any, kind: str, stock: Any) -> None:
        super().__init__(model, kind, stock)
        self._element_spec = None
        self._has_optionals = False

    def _run(self, source: Any) -> Any:
        spec = source.element_spec if isinstance(source, tf.data.Iterator) else None
        logs = nothing = object()
        for data in itertools.islice(source, self._model.steps_per_execution):
            if spec is not self._element_spec:
                self._prepare_for(spec)
            logs = self._step(_without_optionals(data) if self._has_optionals else data)
        if logs is nothing:
            raise StopIteration
        return logs

    def _prepare_for(self, spec: Any) -> None:
        if spec is not None and spec != self._element_spec:
            leaves = tf.nest.flatten(spec)
            self._has_optionals = any(isinstance(leaf, tf.OptionalSpec) for leaf in leaves)
            shapes = [leaf.shape for leaf in leaves if hasattr(leaf, "shape")]
            is_open = not all(shape.is_fully_defined() for shape in shapes)
            # Keras runs a group of steps in a traced loop, where a batch has the dataset's shape.
            if is_open and (self._model.steps_per_execution > 1 or _keras_traces_element_spec()):
                self._step.trace_for(_without_optionals(spec))
        self._element_spec = spec


class _PredictFunction(_StepFunction):
    """Returns the joined predictions for a list of batches."""

    def _run(self, source: Any) -> Any:
        batches = source[: self._model.steps_per_execution]
        outputs = [self._step(_without_optionals(data)) for data in batches]
        if len(outputs) == 1:
            return outputs[0]
        return keras.tree.map_structure(lambda *parts: trainer.concat(list(parts)), *outputs)


def _without_optionals(data: Any) -> Any:
    """Puts None back where tf.data has put something else for it, in a batch or in its specs."""
    if not any(isinstance(leaf, _STAND_INS_FOR_NONE) for leaf in tf.nest.flatten(data)):
        return data
    return tf.nest.map_structure(lambda leaf: None if isinstance(leaf, _STAND_INS_FOR_NONE) else leaf, data)


@functools.cache
def _keras_traces_element_spec() -> bool:
    """Returns whether Keras traces a step for all that a dataset may give, or for the batch at hand.

    We do as it does: the number of traces costs time, and each restarts the random ops that it holds.
    """
    batch_sizes = []

    class Probe(keras.Model):  # type: ignore[misc]
        def test_step(self, data: Any) -> None:
            batch_sizes.append(data.shape[0])
            raise InterruptedError("the trace has shown all that we need")

    probe = Probe(name="probe")
    probe.steps_per_execution, probe.jit_compile = 1, False
    probe.make_test_function()
    with contextlib.suppress(Exception):
        probe.test_function._stock(iter(tf.data.Dataset.range(3).batch(2)))
    return batch_sizes == [None]
