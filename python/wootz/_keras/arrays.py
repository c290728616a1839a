"""Cuts batches straight out of arrays, where Keras builds a tf.data pipeline for each call."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import numpy.typing as npt
import tensorflow as tf
from keras.src.trainers.data_adapters import array_slicing
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from tensorflow.python.data.ops.iterator_ops import OwnedIterator
from tensorflow.python.eager import context
from tensorflow.python.framework.ops import EagerTensor

from wootz._keras import shuffling
from wootz._keras.patching import UnknownKerasError

Array = npt.NDArray[Any]
MakeDataset = Callable[[Any], Any]


def require_known_adapter() -> None:
    rows = np.arange(3)
    adapter = ArrayDataAdapter(rows, rows, batch_size=2, shuffle=True)
    settings = (adapter._num_samples, adapter._batch_size, adapter._shuffle, adapter.num_batches)
    if (
        settings != (3, 2, True, 2)
        or adapter._inputs[1] is not rows
        or type(vars(adapter).get("_epoch", 0)) is not int
    ):
        raise UnknownKerasError("ArrayDataAdapter keeps its data in another way")


class ArrayBatches:
    """Stands in for the dataset of an `ArrayDataAdapter`, and gives the same batches in the same order."""

    @classmethod
    def of(cls, adapter: Any, make_dataset: MakeDataset, snapshot: bool) -> "ArrayBatches | None":
        """Returns None for what is left to tf.data: text, sparse and ragged data, and rare settings."""
        if (
            adapter._shuffle == "batch"
            or not isinstance(adapter._batch_size, int | np.integer)
            or min(adapter._batch_size, adapter._num_samples) < 1
            or keras.distribution.distribution() is not None
        ):
            return None
        try:
            inputs = _map(functools.partial(_to_array, snapshot=snapshot), adapter._inputs)
        except _NotDenseError:
            return None
        # The adapter counts epochs, but its dataset goes by the count at the time when it was made.
        adapter = copy.copy(adapter)
        adapter._inputs = inputs
        return cls(adapter, make_dataset)

    def __init__(self, adapter: Any, make_dataset: MakeDataset) -> None:
        self._adapter = adapter
        self._make_dataset = make_dataset
        self.count: int = adapter.num_batches

    def __iter__(self) -> "ArrayIterator":
        return ArrayIterator(self)

    @functools.cached_property
    def dataset(self) -> Any:
        """The dataset that Keras would have made."""
        return self._make_dataset(self._adapter)

    @functools.cached_property
    def element_spec(self) -> Any:
        rows = None if self._adapter.has_partial_batch else self._adapter._batch_size
        return _map(lambda array: tf.TensorSpec((rows, *array.shape[1:]), array.dtype), self._adapter._inputs)

    def draw_order(self) -> Array | None:
        """Returns the rows in the order of a new epoch, or None if they are not shuffled."""
        return shuffling.draw_order(self._adapter, self._make_dataset) if self._adapter._shuffle else None

    def batch(self, index: int, order: Array | None) -> Any:
        size = self._adapter._batch_size
        rows = slice(index * size, (index + 1) * size)
        device = context.context().device_name
        # A tensor may share its array's memory and outlive the step, so it never gets a view.
        if order is None:
            return _map(lambda array: EagerTensor(array[rows].copy(), device), self._adapter._inputs)
        return _map(lambda array: EagerTensor(array[order[rows]], device), self._adapter._inputs)


class ArrayIterator(OwnedIterator):  # type: ignore[misc]
    """A tf.data iterator with no pipeline behind it, until something needs more than an eager `next`.

    That is a step function that the user has put in place of Keras's, and which may trace the iterator.
    """

    def __init__(self, batches: ArrayBatches) -> None:
        self._batches = batches
        self._position = 0
        self._order: Array | None = None
        self._has_pipeline = False

    @property
    def element_spec(self) -> Any:
        return self._batches.element_spec

    def __getattr__(self, name: str) -> Any:
        if name not in ("_iterator_resource", "_element_spec") or self._has_pipeline:
            raise AttributeError(name)
        self._start_pipeline()
        return getattr(self, name)

    def _start_pipeline(self) -> None:
        if not self._has_pipeline:
            self._has_pipeline = True
            with tf.init_scope():
                super().__init__(self._batches.dataset.skip(self._position))

    def _next_internal(self) -> Any:
        if self._has_pipeline or not tf.executing_eagerly():
            self._start_pipeline()
            return super()._next_internal()
        if self._position == self._batches.count:
            raise tf.errors.OutOfRangeError(None, None, "End of sequence")
        if self._position == 0:
            context.ensure_initialized()
            self._order = self._batches.draw_order()
        self._position += 1
        return self._batches.batch(self._position - 1, self._order)


class _NotDenseError(Exception):
    """The data are not dense arrays of numbers in tuples, lists and dictionaries."""


def _to_array(value: Any, snapshot: bool) -> Array:
    if not (
        type(value) is np.ndarray and (value.dtype.kind in "biu" or value.dtype == keras.config.floatx())
    ):
        value = array_slicing.convert_to_sliceable(value, target_backend="tensorflow")
        if not isinstance(value, np.ndarray | EagerTensor):
            raise _NotDenseError
    array = np.asarray(value)
    if array.dtype.kind not in "biufc" or not array.dtype.isnative:
        raise _NotDenseError
    return array.copy() if snapshot and isinstance(value, np.ndarray) else array


def _map(function: Callable[[Any], Any], data: Any) -> Any:
    """Applies `function` to each leaf but None. Lists become tuples, as they do in tf.data."""
    kind = type(data)
    if kind is tuple or kind is list:
        return tuple([_map(function, item) for item in data])
    if kind is dict:
        return {name: _map(function, item) for name, item in data.items()}
    return None if data is None else function(data)
