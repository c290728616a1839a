"""Cuts batches straight out of arrays, where Keras builds a tf.data pipeline for each call."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator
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
from wootz._patching import UnknownKerasError

Array = npt.NDArray[Any]
MakeDataset = Callable[[Any], Any]

# A run of batches is cut at once. It stays small enough not to push the model out of the cache.
_SHORTEST_RUN, _LONGEST_RUN = 4, 64
_RUN_BYTES = 256 * 1024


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

    def epoch(self) -> Iterator[Any]:
        adapter = self._adapter
        size, total = adapter._batch_size, adapter._num_samples
        order = shuffling.draw_order(adapter, self._make_dataset) if adapter._shuffle else None
        start = 0
        while start < total:
            count = max(1, min(self._run_length, (total - start) // size))
            rows = slice(start, start + count * size)
            yield from self._cut(rows if order is None else order[rows], count)
            start = rows.stop

    def _cut(self, rows: slice | Array, count: int) -> Iterable[Any]:
        """Returns these rows as `count` batches of one size."""

        def to_tensor(array: Array) -> Any:
            # A tensor may share its array's memory and outlive the step, so it never gets a view.
            return EagerTensor(array[rows].copy() if isinstance(rows, slice) else array[rows], device)

        context.ensure_initialized()
        device = context.context().device_name
        tensors = _map(to_tensor, self._adapter._inputs)
        if count == 1:
            return [tensors]
        parts = _map(lambda tensor: iter(tf.split(tensor, count)), tensors)
        return [_map(next, parts) for _ in range(count)]

    @functools.cached_property
    def _run_length(self) -> int:
        """How many batches are cut at once. Making a tensor costs far more than splitting one."""
        adapter = self._adapter
        if adapter.num_batches < _SHORTEST_RUN:
            return 1
        all_bytes = sum(array.nbytes for array in tf.nest.flatten(adapter._inputs) if array is not None)
        length = min(_LONGEST_RUN, _RUN_BYTES * adapter.num_batches // max(all_bytes, 1))
        return int(length) if length >= _SHORTEST_RUN else 1


class ArrayIterator(OwnedIterator):  # type: ignore[misc]
    """A tf.data iterator with no pipeline behind it, until something needs more than an eager `next`.

    That is a step function that the user has put in place of Keras's, and which may trace the iterator.
    """

    def __init__(self, batches: ArrayBatches) -> None:
        self._batches = batches
        self._position = 0
        self._epoch = batches.epoch()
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
        for batch in self._epoch:
            self._position += 1
            return batch
        raise tf.errors.OutOfRangeError(None, None, "End of sequence")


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
