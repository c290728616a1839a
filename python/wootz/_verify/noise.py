"""Other right answers: what a function gives if its ops are exact, but rounded in some other way.

Each op runs in float64, so the distance from stock's results has stock's own error in it. Noise then takes
the place of rounding, and shows what cancellation, kinks and ties make of an error in the last bits.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._verify import primitive, spellings, stock
from wootz._verify.function import Function, Node
from wootz._verify.spellings import Tensors
from wootz._verify.values import Array

# Relative: up to 64 times the error of one rounding, and so more than a long sum collects.
_NOISE = 2.0**-18

# Each has the same noise with both signs, so that one of the two tips whatever rounding could have tipped.
_PAIRS = 4

# A prime, so that the noise does not repeat with a tensor's rows.
_PERIOD = 65521

# These round inside, in proportion to their terms and not to their result, so the noise goes into the terms.
_SUMMING = re.compile(r"MatMul|Conv|[Ss]um|Mean|AddN|BiasAddGrad|Norm|AvgPool|ScatterNd|Bilinear|Recurrent")

# Bitcast would read other bits. The others round nothing, and are common enough to be worth sparing.
_UNTOUCHED = frozenset(
    (
        "Bitcast",
        "Identity",
        "Neg",
        "Relu",
        "Relu6",
        "Relu6Grad",
        "ReluGrad",
        "Reshape",
        "Shape",
        "ShapeN",
        "Tile",
        "Transpose",
    )
)


def variations(function: Function, inputs: Tensors) -> Iterator[Tensors]:
    read = {name for node in function.nodes for name, _ in node.inputs}
    # Noise in a last result would tell nothing, and would drown a small change in a large weight.
    last = {node for node in function.nodes if node.name not in read}
    for seed in range(_PAIRS):
        for amplitude in (_NOISE, -_NOISE):
            try:
                results = stock.run(function, inputs, _NoisyRounding(seed, amplitude, last))
            except tf.errors.InvalidArgumentError:  # Noise can push an index out of its range.
                continue
            yield results


class _NoisyRounding:
    def __init__(self, seed: int, amplitude: float, last: set[Node]) -> None:
        self._last = last
        self._random = np.random.default_rng(seed)
        self._factors = (1 + amplitude * self._random.uniform(-1, 1, 2 * _PERIOD)).astype(np.float32)

    def __call__(self, node: Node, operands: Tensors) -> Tensors:
        widens = _operands_to_widen(node, operands)
        if not any(widens):
            return spellings.compute(node, operands)
        pairs = list(zip(operands, widens, strict=True))
        if _SUMMING.search(node.op):
            pairs = [(self._with_noise(x, _is_whole) if wide else x, wide) for x, wide in pairs]
        try:
            results = spellings.compute(node, [tf.cast(x, tf.float64) if wide else x for x, wide in pairs])
        except tf.errors.OpError:  # TensorFlow has no such kernel for float64.
            return spellings.compute(node, [x for x, _ in pairs])
        if node in self._last:
            return [tf.cast(y, tf.float32) if y.dtype == tf.float64 else y for y in results]
        # What needs no rounding gets no noise, so moves, maxima and zeros stay exact.
        return [self._with_noise(y, np.equal) if y.dtype == tf.float64 else y for y in results]

    def _with_noise(self, tensor: Any, is_spared: Callable[[Array, Array], Array]) -> Any:
        """Returns float32. It goes by pieces that stay in cache, since this is most of a check's time."""
        exact = np.asarray(tensor).ravel()
        result = exact.astype(np.float32)
        factors = self._factors[self._random.integers(_PERIOD) :]
        for start in range(0, exact.size, _PERIOD):
            given, piece = exact[start : start + _PERIOD], result[start : start + _PERIOD]
            noisy = piece * factors[: piece.size]
            takes_past_one = (np.abs(noisy) > 1) & (np.abs(piece) <= 1)  # It may be a probability.
            piece[:] = np.where(is_spared(given, piece) | takes_past_one, piece, noisy)
        return tf.constant(result.reshape(tensor.shape))


def _is_whole(given: Array, _rounded: Array) -> Array:
    """Sums of whole numbers are counts, which every implementation gets right."""
    return np.asarray(given == np.rint(given))


def _operands_to_widen(node: Node, operands: Tensors) -> list[bool]:
    if node.op in _UNTOUCHED:
        return []
    is_spelled = node.op in spellings.SPELLINGS
    types = ["T"] * len(operands) if is_spelled else primitive.type_attributes(node.op, node.attributes)
    return [name == "T" and x.dtype == tf.float32 for name, x in zip(types, operands, strict=True)]
