"""Runs the steps of tf-keras's `fit`, `evaluate` and `predict` as private functions.

That is with eager execution on. With it off, the step is part of a session's graph. All that there is to
do then is to let its variables stay on the GPU, and to warn of a mistake that makes an epoch take hours.
"""

import functools
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.autograph.impl import api as autograph
from tf_keras.src import backend
from tf_keras.src.engine import training, training_arrays_v1

from wootz import _library, _messages
from wootz._patching import Function, Patch, wrap, wrap_any
from wootz._tensorflow import gate, gpu, step_function
from wootz._tensorflow.deferring import Step
from wootz._tensorflow.private_function import PrivateFunction
from wootz._tensorflow.step_function import KINDS, StepFunction


def patches() -> list[Patch]:
    return [
        *(
            wrap(training.Model, f"make_{kind}_function", "self force", functools.partial(_wrap_make, kind))
            for kind in KINDS
        ),
        wrap_any(training.Model, "fit", _wrap_fit),
        wrap(
            backend.GraphExecutionFunction,
            "_make_callable",
            "self feed_arrays feed_symbols symbol_vals session",
            _wrap_make_callable,
        ),
        wrap_any(training_arrays_v1.ArrayLikeTrainingLoop, "fit", _wrap_session_fit),
    ]


def _wrap_fit(stock: Function) -> Function:
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly() or self.run_eagerly or _obstacle(self):
            return stock(self, *args, **kwargs)
        count = self._steps_per_execution  # The loop reads it before each step.
        try:
            with gate.guarding(safe_handles=[] if count is None else [count.handle]):
                return stock(self, *args, **kwargs)
        finally:
            _messages.flush()

    return fit


def _wrap_make(kind: str, stock: Function) -> Function:
    name = f"{kind}_function"

    def make_function(self: Any, force: bool = False) -> Any:
        before = getattr(self, name)
        made = stock(self, force)
        if made is before or self.run_eagerly or not tf.executing_eagerly():
            return made
        if obstacle := _obstacle(self):
            _library.leave_to_tensorflow(f"{type(self).__name__}.{kind}_step", obstacle)
            return made
        function = _StepFunction(self, kind, made)
        setattr(self, name, function)
        if kind == "train":
            self.train_tf_function = function
        return function

    return make_function


def _obstacle(model: Any) -> str | None:
    return step_function.obstacle(model, model._distribution_strategy)


class _StepFunction(StepFunction):
    def __init__(self, model: Any, kind: str, stock: Any) -> None:
        super().__init__(stock)
        # As under `tf.function`, the step may branch and loop on tensors with Python's statements.
        enabled = ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED)
        steps = autograph.tf_convert(stock.python_function, enabled, user_requested=True)
        self._on_iterator = PrivateFunction(steps, f"{kind}_function")
        self._on_batch = PrivateFunction(
            lambda batch: steps(iter([batch])), f"{kind}_step", trains=kind == "train"
        )
        count = model._steps_per_execution
        self._takes_one_batch = (count is None or count == 1) and not model.autotune_steps_per_execution
        self._element_spec = None
        self._used = self._on_iterator

    @property
    def _concrete_variable_creation_fn(self) -> Any:
        """The graph that the TensorBoard callback draws."""
        return self._used.first_trace

    def __call__(self, iterator: Any) -> Any:
        if not (isinstance(iterator, tf.data.Iterator) and step_function.is_plain_call()):
            return self._stock(iterator)
        if iterator.element_spec is not self._element_spec:
            self._prepare_for(iterator.element_spec)
        # `get_next` ends with the error that Keras expects of a traced iterator.
        return self._used(iterator.get_next() if self._used is self._on_batch else iterator)

    def _prepare_for(self, spec: Any) -> None:
        is_plain = all(type(leaf) is tf.TensorSpec for leaf in tf.nest.flatten(spec))
        self._used = self._on_batch if self._takes_one_batch and is_plain else self._on_iterator
        if self._used is self._on_batch and spec != self._element_spec:
            self._on_batch.trace_for(spec)
        self._element_spec = spec


def _wrap_session_fit(stock: Function) -> Function:
    def fit(self: Any, model: Any, *args: Any, **options: Any) -> Any:
        if options.get("steps_per_epoch") and (rows := _rows_of_each_step(options)):
            _warn_of_ignored_batch_size(rows)
        with gate.guarding():
            return stock(self, model, *args, **options)

    return fit


def _wrap_make_callable(stock: Function) -> Function:
    def make_callable(self: Any, feed_arrays: Any, feed_symbols: Any, symbol_vals: Any, session: Any) -> None:
        # Tensors that are fed bring ops of their own.
        if self.name != "train_function" or feed_symbols or not gpu.may_be_used():
            stock(self, feed_arrays, feed_symbols, symbol_vals, session)
            return
        try:
            _library.note_train_step(True)
            stock(self, feed_arrays, feed_symbols, symbol_vals, session)
        finally:
            _library.note_train_step(False)
        step = Step.of_session(session.graph, [*self.outputs, *self.fetches, self.updates_op])
        gate.note_session_step(self._callable_fn, step)

    return make_callable


def _rows_of_each_step(options: dict[str, Any]) -> int | None:
    """Returns how many rows each step gets, if the data are tensors that the user expects to be cut."""
    x, batch_size = next(iter(tf.nest.flatten(options.get("x"))), None), options.get("batch_size")
    if not isinstance(x, tf.Tensor) or not x.shape.rank or x.shape[0] == batch_size:
        return None
    rows: int | None = x.shape[0]
    return rows if batch_size is not None or x.op.type == "Const" else None


@functools.cache
def _warn_of_ignored_batch_size(rows: int) -> None:
    _messages.warn(
        f"`batch_size` is being ignored: given tensors and `steps_per_epoch`, each step of `fit` takes all "
        f"{rows:,} rows. Pass NumPy arrays, and no `steps_per_epoch`, to train on batches."
    )
