"""Other right answers: what a function gives if its ops are exact, but rounded in some other way.

Each op runs in float64, so the distance from stock's results has stock's own error in it. Noise then takes
the place of rounding, and shows what cancellation, kinks and ties make of an error in the last bits.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._verify import primitive, spellings, stock
from wootz._verify.difference import NOISE
from wootz._verify.function import Function, Node
from wootz._verify.spellings import Tensors
from wootz._verify.values import Array

# Each has the same noise with both signs, so that one of the two tips whatever rounding could have tipped.
_PAIRS = 4

# A prime, so that the noise does not repeat with a tensor's rows.
_PERIOD = 65521

# These round inside, in proportion to their terms and not to their result, so the noise goes into the terms.
_SUMMING = re.compile(r"MatMul|Conv|[Ss]um|Mean|AddN|BiasAddGrad|Norm|AvgPool|ScatterNd|Bilinear|Recurrent")

# Bitcast would read other bits. The others compute nothing, and are common enough to be worth sparing.
_UNTOUCHED = frozenset(("Bitcast", "Identity", "Reshape", "Shape", "ShapeN", "Transpose"))


def variations(function: Function, inputs: Tensors) -> Iterator[Tensors]:
    for seed in range(_PAIRS):
        for amplitude in (NOISE, -NOISE):
            try:
                results = stock.run(function, inputs, _NoisyRounding(seed, amplitude))
            except tf.errors.InvalidArgumentError:  # Noise can push an index out of its range.
                continue
            yield results


class _NoisyRounding:
    def __init__(self, seed: int, amplitude: float) -> None:
        self._random = np.random.default_rng(seed)
        self._factors = (1 + amplitude * self._random.uniform(-1, 1, 2 * _PERIOD)).astype(np.float32)

    def __call__(self, node: Node, operands: Tensors) -> Tensors:
        widens = _operands_to_widen(node, operands)
        if not any(widens):
            return spellings.compute(node, operands)
        is_sum = _SUMMING.search(node.op) is not None
        if is_sum:
            operands = [self._shake(x) if wide else x for x, wide in zip(operands, widens, strict=True)]
        # Where TensorFlow has no kernel for float64, float32 has to do.
        with contextlib.suppress(tf.errors.OpError):
            widened = [
                tf.cast(x, tf.float64) if wide else x for x, wide in zip(operands, widens, strict=True)
            ]
            return [self._round(y) if y.dtype == tf.float64 else y for y in spellings.compute(node, widened)]
        return spellings.compute(node, operands)

    def _shake(self, tensor: Any) -> Any:
        """Sums of whole numbers are counts, which every implementation gets right."""
        x = np.asarray(tensor)
        return tf.constant(np.where(x == np.rint(x), x, self._with_noise(x)))

    def _round(self, tensor: Any) -> Any:
        """What needs no rounding gets no noise, and noise takes no probability past 1."""
        exact = np.asarray(tensor)
        rounded = exact.astype(np.float32)
        noisy = self._with_noise(rounded)
        is_kept = (rounded == exact) | ((np.abs(noisy) > 1) & (np.abs(rounded) <= 1))
        return tf.constant(np.where(is_kept, rounded, noisy))

    def _with_noise(self, x: Array) -> Array:
        start = self._random.integers(_PERIOD)
        noisy: Array = x * np.resize(self._factors[start : start + min(x.size, _PERIOD)], x.shape)
        return noisy


def _operands_to_widen(node: Node, operands: Tensors) -> list[bool]:
    if node.op in _UNTOUCHED:
        return []
    is_spelled = node.op in spellings.SPELLINGS
    types = ["T"] * len(operands) if is_spelled else primitive.type_attributes(node.op, node.attributes)
    return [name == "T" and x.dtype == tf.float32 for name, x in zip(types, operands, strict=True)]
