"""Runs an optimizer's eager update as one traced function, where nobody can tell the difference.

A trace freezes all that Python decides. So it is used only for Keras's own code, and only while everything
that this code reads from Python is as it was: the `_Situation`.
"""

import collections
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from wootz import _library
from wootz._tensorflow import optimizer_settings
from wootz._tensorflow.declining import DeclinedError, require_plain_runtime
from wootz._tensorflow.private_function import PrivateFunction

# Takes the optimizer, the gradients, the variables, and any further tensors.
Update = Callable[..., Any]

# A trace costs as much as some twenty eager updates. A situation must first arise this often, and each trace
# doubles that, so that a loop whose settings keep changing spends ever less on traces.
_FIRST_PATIENCE = 3
_MOST_SITUATIONS = 64


def try_whole(update: Update, optimizer: Any, gradients: Sequence[Any], variables: Sequence[Any]) -> bool:
    """Does the update and returns True, or does nothing. It may call the schedule and the constraints."""
    if not _is_eager():
        return False
    try:
        own = optimizer_settings.of_optimizer(optimizer, calls_schedule=True)
        settings = own, *map(optimizer_settings.of_variable, variables)
        return _try(update, optimizer, settings, gradients, variables, (), delay=0)
    except DeclinedError as reason:
        _library.leave_to_tensorflow(f"{type(optimizer).__name__}.apply_gradients", str(reason))
        return False


def try_core(
    update: Update, optimizer: Any, gradients: Sequence[Any], variables: Sequence[Any], *tensors: Any
) -> bool:
    """The same for the inner part of an update, which calls neither, and so suits more optimizers."""
    if not _is_eager():
        return False
    try:
        settings = optimizer_settings.of_optimizer(optimizer, calls_schedule=False)
        # The whole update's first call, which builds, does not count; yet its trace must come first.
        return _try(update, optimizer, settings, gradients, variables, tensors, delay=1)
    except DeclinedError:
        return False  # `try_whole` has given the reason.


def _is_eager() -> bool:
    return bool(tf.executing_eagerly() and not tf.config.functions_run_eagerly())


class _Sparsity(NamedTuple):
    """What a sparse gradient has besides its values and indices."""

    index_dtype: Any
    shape: tuple[int, ...] | None
    shape_dtype: Any

    def dense_shape(self) -> Any:
        return None if self.shape is None else tf.constant(self.shape, self.shape_dtype)


class _Situation(NamedTuple):
    update: Update
    settings: object
    variables: tuple[str, ...]
    sparsity: tuple[_Sparsity | None, ...]
    further: tuple[Any, ...]


class _Traces:
    """What one optimizer has met, and the traces made for it."""

    def __init__(self) -> None:
        self._patience = _FIRST_PATIENCE
        self._counts: collections.Counter[_Situation] = collections.Counter()
        self.functions: dict[_Situation, PrivateFunction | None] = {}

    def deserves_trace(self, situation: _Situation, delay: int) -> bool:
        if len(self._counts) >= _MOST_SITUATIONS:
            self._counts.clear()
        self._counts[situation] += 1
        if self._counts[situation] <= self._patience + delay:
            return False
        self._patience *= 2
        return True


_traces: "weakref.WeakKeyDictionary[Any, _Traces]" = weakref.WeakKeyDictionary()


def _try(
    update: Update,
    optimizer: Any,
    settings: object,
    gradients: Sequence[Any],
    variables: Sequence[Any],
    tensors: Sequence[Any],
    *,
    delay: int,
) -> bool:
    require_plain_runtime()
    if tf.distribute.has_strategy():
        raise DeclinedError("it runs under a distribution strategy")
    if not variables or len(gradients) != len(variables):
        return False
    resources = [_resource_of(variable) for variable in variables]
    situation = _Situation(
        update,
        settings,
        variables=tuple(resource._unique_id for resource in resources),
        sparsity=tuple(map(_sparsity, gradients, resources)),
        further=tuple(map(tf.TensorSpec.from_tensor, tensors)),
    )
    traces = _traces.get(optimizer) or _traces.setdefault(optimizer, _Traces())
    if situation not in traces.functions:
        if not traces.deserves_trace(situation, delay):
            return False
        traces.functions[situation] = _trace(situation, optimizer, variables)
    if (function := traces.functions[situation]) is None:
        raise DeclinedError("its update cannot be traced")
    parts = [(g.values, g.indices) if type(g) is tf.IndexedSlices else g for g in gradients]
    # No gradient flows through an assignment, so an open tape loses nothing.
    with record.stop_recording():
        function((parts, tuple(tensors)))
    return True


def _trace(situation: _Situation, optimizer: Any, variables: Sequence[Any]) -> PrivateFunction | None:
    # The table of traces must not keep its keys alive.
    owner, *targets = map(weakref.ref, [optimizer, *variables])

    def update(data: Any) -> Any:
        parts, further = data
        gradients = [
            part if sparsity is None else tf.IndexedSlices(*part, sparsity.dense_shape())
            for part, sparsity in zip(parts, situation.sparsity, strict=True)
        ]
        situation.update(owner(), gradients, [target() for target in targets], *further)
        return tf.constant(0)  # An output waits for all the assignments.

    specs = list(map(_spec, situation.sparsity, map(_resource_of, variables)))
    function = PrivateFunction(update, "apply_gradients")
    try:
        function.trace_for((specs, situation.further))
    except Exception:
        return None  # Nothing has run, so Keras can still do it, or raise the error that users know.
    return function


def _sparsity(gradient: Any, variable: Any) -> _Sparsity | None:
    """Declines a gradient that does not fit exactly: a trace would raise another class of error."""
    shape = tuple(variable.shape)
    if type(gradient) is tf.IndexedSlices:
        values, indices, claimed = gradient.values, gradient.indices, gradient.dense_shape
        is_vector = type(indices) is EagerTensor and len(indices._shape_tuple()) == 1
        if is_vector and shape and _is_like(values, variable.dtype, indices._shape_tuple() + shape[1:]):
            if claimed is None:
                return _Sparsity(indices.dtype, None, None)
            if type(claimed) is EagerTensor and claimed.numpy().tolist() == list(shape):
                return _Sparsity(indices.dtype, shape, claimed.dtype)
    elif _is_like(gradient, variable.dtype, shape):
        return None
    raise DeclinedError("a gradient is missing, or is not a tensor of its variable's shape and type")


def _is_like(tensor: Any, dtype: Any, shape: tuple[int, ...]) -> bool:
    return type(tensor) is EagerTensor and tensor.dtype == dtype and tensor._shape_tuple() == shape


def _spec(sparsity: _Sparsity | None, variable: Any) -> Any:
    if sparsity is None:
        return tf.TensorSpec(variable.shape, variable.dtype)
    values = tf.TensorSpec([None, *variable.shape[1:]], variable.dtype)
    return values, tf.TensorSpec([None], sparsity.index_dtype)


def _resource_of(variable: Any) -> Any:
    resource = getattr(variable, "_value", variable)
    if type(resource) is not ResourceVariable or not resource.shape.is_fully_defined():
        raise DeclinedError(f"it updates a {type(variable).__name__} that is not a plain variable")
    return resource
