"""Half precision: a model's copy in float16, and the layers that must stay in float32."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wootz import _model, _native
from wootz._arrays import Array
from wootz._model import Info, Model

# Samples run in batches of at most so much, which bounds the memory that a run takes.
_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 32

_UNCHECKED = "Nothing was checked for overflow or drift in float16: that needs samples of the model's input."


class Conversion(NamedTuple):
    model: Model
    kept: dict[str, str]  # The layers that stay in float32, each with the reason.
    drift: float | None  # The most that is left, if there were samples.

    def summary(self) -> list[str]:
        """Returns lines, since a layer's name may have line breaks of its own."""
        if float32_layers(self.model) is None:
            return ["Every layer is in float32."]
        lines = [
            f"Kept in float32: {name or 'the ops with no name'}: {why}." for name, why in self.kept.items()
        ]
        if self.drift is None:
            return [*lines, _UNCHECKED]
        drift = f"On the samples, float16 moves an output by at most {100 * self.drift:.2g}%."
        return [*(lines or ["No layer needs float32."]), drift]


def convert(model: Model, precision: str | None, samples: Any = None) -> Conversion:
    """Makes a copy of the model to save. `samples` are as `predict` takes them."""
    if precision not in (None, "float32", "float16"):
        raise ValueError(f"'precision' is {precision!r}, but must be one of 'float32', 'float16'")
    if precision != "float16":
        if samples is not None:
            raise ValueError("samples serve only the precision 'float16'")
        needs_copy = precision == "float32" and float32_layers(model) is not None
        return Conversion(_model.adopt(_native.widen(model._handle)) if needs_copy else model, {}, None)
    batches = [] if samples is None else _batches(_model.arrange((samples,), model.inputs), model.inputs)
    copy, kept, drift = _native.halve(
        model._handle, [each for batch in batches for each in batch], len(batches)
    )
    return Conversion(_model.adopt(copy), dict(kept), drift if batches else None)


def save(
    model: Model, path: str | os.PathLike[str], optimizer: bool, precision: str | None, samples: Any
) -> dict[str, str]:
    """`Model.save`, when it is given a precision or samples."""
    if optimizer and (precision == "float16" or float32_layers(model) is not None):
        raise ValueError("a file with the optimizer keeps the model's own precision: leave 'precision' out")
    conversion = convert(model, precision, samples)
    conversion.model.save(path, optimizer=optimizer)
    if precision == "float16" and samples is None:
        warnings.warn(_UNCHECKED, stacklevel=3)
    return conversion.kept


def float32_layers(model: Model) -> set[str] | None:
    """Returns the exceptions of a model in half precision, and None for any other model."""
    kept = _native.float32_layers(model._handle)
    return None if kept is None else {name for name, _ in kept}


def _batches(arrays: list[Array], inputs: Sequence[Info]) -> list[list[Array]]:
    """Cuts the samples along their first axis, if that is the batch's. It may be fixed, and shorter."""
    for array, info in zip(arrays, inputs, strict=True):
        if array.size == 0:
            raise ValueError(f"the samples of '{info.name}' are empty: their shape is {array.shape}")
        if array.dtype.kind == "f" and not np.isfinite(array).any():
            raise ValueError(f"the samples of '{info.name}' have no finite number")
    lengths = {array.shape[0] if array.ndim else None for array in arrays}
    wanted = {info.shape[0] if info.shape else 0 for info in inputs}
    if len(lengths) != 1 or len(wanted) != 1 or max(array.ndim for array in arrays) < 2:
        return [arrays]
    rows, fixed = len(arrays[0]), wanted.pop()
    if fixed is None:
        most = min(max(_BATCH_BYTES * rows // sum(array.nbytes for array in arrays), 1), _BATCH_ROWS)
        count = -(-rows // most)
    else:
        count = rows // fixed if fixed > 0 and rows % fixed == 0 else 1
    return [list(batch) for batch in zip(*(np.array_split(array, count) for array in arrays), strict=True)]
