"""The order in which `fit` takes the rows of shuffled arrays.

How Keras shuffles changes from release to release, and only its own pipeline is sure to agree with it.
So that pipeline is run on the row numbers, all in one batch.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from tensorflow.python.eager import context

Order = npt.NDArray[np.int64]


def draw_order(adapter: Any, make_dataset: Callable[[Any], Any]) -> Order:
    """Returns the order that a new iterator over `make_dataset(adapter)` would give."""
    seed = None if context.global_seed() is None else repr(context.global_seed())
    epoch = vars(adapter).get("_epoch")
    return _cached_shuffler(make_dataset, adapter._num_samples, epoch, seed).draw()


class _Shuffler:
    def __init__(
        self, make_dataset: Callable[[Any], Any], count: int, epoch: int | None, seed: str | None
    ) -> None:
        adapter = ArrayDataAdapter(np.arange(count, dtype=np.int64), batch_size=count, shuffle=True)
        if epoch is not None:
            adapter._epoch = epoch
        self._dataset = make_dataset(adapter)
        self._seeded = seed is not None
        self._last: Order = np.empty(0, np.int64)
        self._repeats = False

    def draw(self) -> Order:
        if not self._seeded:
            # Ten times cheaper than an iterator, but it does not restart the random stream as one does.
            return np.asarray(self._dataset.get_single_element())
        # Under a seed, each Keras that we know gives every epoch the same order.
        if not self._repeats:
            order = np.asarray(next(iter(self._dataset)))
            self._last, self._repeats = order, np.array_equal(order, self._last)
        return self._last


# Making a pipeline takes as long as a hundred steps of a small model.
_cached_shuffler = functools.lru_cache(maxsize=2)(_Shuffler)
