"""Takes the fixed costs out of `fit`, `evaluate` and `predict`, whose loops remain Keras's own.

These seams are replaced: the source of an epoch's batches (`arrays`), the function that runs a step
(`steps`), RMSprop's sparse update (`rmsprop`), the calls to callbacks between steps (`callbacks`), and the
joining of predictions.
"""

import contextlib
import contextvars
import functools
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras.src.backend.tensorflow import trainer
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter

from wootz import _messages
from wootz._keras import arrays, callbacks, rmsprop, steps
from wootz._patching import Function, Patch, parameters_of, require_known_options, wrap
from wootz._tensorflow import gate


class _Loop(NamedTuple):
    """A running call of `fit`, `evaluate` or `predict`, on a model whose steps we run."""

    has_callbacks: bool


_loop: contextvars.ContextVar[_Loop | None] = contextvars.ContextVar("loop", default=None)
# The same, but set only while that loop asks its adapter for data: other callers need a true dataset.
_loop_wanting_data: contextvars.ContextVar[_Loop | None] = contextvars.ContextVar("asking", default=None)


def patches() -> list[Patch]:
    owner = next(base for base in keras.Model.__mro__ if base.__module__ == trainer.__name__)
    require_known_options(ArrayDataAdapter, "x y sample_weight batch_size steps shuffle class_weight")
    arrays.require_known_adapter()
    return [
        *(_loop_patch(owner, name) for name in ("fit", "evaluate", "predict")),
        *steps.patches(owner),
        *rmsprop.patches(),
        *callbacks.patches(applies=lambda: _loop.get() is not None),
        wrap(trainer.TFEpochIterator, "__init__", "self distribute_strategy args kwargs", _wrap_iterator),
        wrap(ArrayDataAdapter, "get_tf_dataset", "self", _wrap_get_dataset),
        wrap(trainer, "potentially_ragged_concat", "tensors", _wrap_concatenate),
    ]


def _loop_patch(owner: type, name: str) -> Patch:
    stock = getattr(owner, name)
    position = parameters_of(stock).index("callbacks") - 1

    @functools.wraps(stock)
    def loop(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = args[position] if position < len(args) else kwargs.get("callbacks")
        is_ours = steps.can_run(self)
        token = _loop.set(_Loop(has_callbacks=bool(given)) if is_ours else None)
        try:
            with gate.guarding() if is_ours and name == "fit" else contextlib.nullcontext():
                return stock(self, *args, **kwargs)
        finally:
            _loop.reset(token)
            _messages.flush()

    return Patch(owner, name, loop)


def _wrap_iterator(stock: Function) -> Function:
    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        token = _loop_wanting_data.set(_loop.get())
        try:
            stock(self, *args, **kwargs)
        finally:
            _loop_wanting_data.reset(token)

    return initialize


def _wrap_get_dataset(stock: Function) -> Function:
    def get_tf_dataset(self: Any) -> Any:
        loop = _loop_wanting_data.get()
        if loop is None or type(self) is not ArrayDataAdapter:
            return stock(self)
        # Keras works on a copy of the data, which a callback that writes to the arrays does not reach.
        return arrays.ArrayBatches.of(self, stock, snapshot=loop.has_callbacks) or stock(self)

    return get_tf_dataset


def _wrap_concatenate(stock: Function) -> Function:
    def concatenate(tensors: list[Any]) -> Any:
        # Keras compares the shapes with several eager ops for each batch.
        if len(tensors) > 1 and all(isinstance(tensor, tf.__internal__.EagerTensor) for tensor in tensors):
            shapes = [tensor._shape_tuple() for tensor in tensors]
            if all(shape and shape[1:] == shapes[0][1:] for shape in shapes):
                return tf.concat(tensors, axis=0)
        return stock(tensors)

    return concatenate
