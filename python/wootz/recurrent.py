"""A recurrent layer on the caller's own arrays, forward and backward, with no graph."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wootz import _arguments, _arrays, _native
from wootz._arguments import choice
from wootz._arrays import Array

__all__ = ["Gradients", "Layer", "Results"]


class Results(NamedTuple):
    """The output, and the last states. Only an LSTM has `c`."""

    y: Array
    h: Array
    c: Array | None


class Gradients(NamedTuple):
    """The gradient by each operand, and None for those that were not given."""

    x: Array
    kernel: Array
    recurrent_kernel: Array
    bias: Array | None
    h: Array | None
    c: Array | None


@dataclasses.dataclass(frozen=True, eq=False)
class Layer:
    """An "lstm", a "gru" or a "simple_rnn" with Keras's weights, which are read at each call.

    The options, the mask and the first states `h` and `c` are those of `wootz.layers.recurrent`, but it has
    one direction. `x` is [batch, steps, inputs].
    """

    cell: str
    kernel: ArrayLike
    """[inputs, gates * units]"""
    recurrent_kernel: ArrayLike
    """[units, gates * units]"""
    bias: ArrayLike | None = None
    """[gates * units]; a GRU's is [2, gates * units]."""
    _: dataclasses.KW_ONLY
    sequences: bool = False
    direction: str = "forward"
    activation: str | None = "tanh"
    gate_activation: str | None = "sigmoid"
    device: str = "auto"

    def forward(
        self,
        x: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        h: ArrayLike | None = None,
        c: ArrayLike | None = None,
    ) -> Results:
        operands = self._operands(x, h, c)
        (batch, steps, _), units = operands.x.shape, len(operands.recurrent_kernel)
        results = Results(
            np.empty((batch, steps, units) if self.sequences else (batch, units), np.float32),
            np.empty((batch, units), np.float32),
            np.empty((batch, units), np.float32) if self.cell == "lstm" else None,
        )
        live = _optional(mask, "mask", "bool")
        _native.recurrent_forward(self._options(units), operands, results, live, self._device())
        return results

    def backward(
        self,
        x: ArrayLike,
        y_gradient: ArrayLike | None = None,
        h_gradient: ArrayLike | None = None,
        c_gradient: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        h: ArrayLike | None = None,
        c: ArrayLike | None = None,
    ) -> Gradients:
        """From the gradients by the results, of which None is zeros. It needs no `forward` before it."""
        operands = self._operands(x, h, c)
        given = [
            _optional(y_gradient, "y_gradient"),
            _optional(h_gradient, "h_gradient"),
            _optional(c_gradient, "c_gradient"),
        ]
        gradients = [None if operand is None else np.empty_like(operand) for operand in operands]
        options, live = self._options(len(operands.recurrent_kernel)), _optional(mask, "mask", "bool")
        _native.recurrent_backward(options, operands, given, gradients, live, self._device())
        return Gradients._make(gradients)

    def _operands(self, x: ArrayLike, h: ArrayLike | None, c: ArrayLike | None) -> Gradients:
        """They have the form of their gradients."""
        return Gradients(
            _of_rank(x, "x", "batch", "steps", "inputs"),
            _of_rank(self.kernel, "kernel", "inputs", "gates * units"),
            _of_rank(self.recurrent_kernel, "recurrent_kernel", "units", "gates * units"),
            _optional(self.bias, "bias"),
            _optional(h, "h"),
            _optional(c, "c"),
        )

    def _options(self, units: int) -> _native.RecurrentOptions:
        return _native.RecurrentOptions(
            choice(_native.Cell, self.cell, "cell"),
            units,
            choice(_native.Direction, self.direction, "direction"),
            _arguments.activation(self.activation),
            _arguments.activation(self.gate_activation, "gate_activation"),
            dropout=0,
            recurrent_dropout=0,
            sequences=bool(self.sequences),
        )

    def _device(self) -> _native.Device:
        return choice(_native.Device, self.device, "device")


def _of_rank(given: ArrayLike, name: str, *axes: str) -> Array:
    array = _arrays.to_tensor(given, np.float32, name)
    if array.ndim != len(axes):
        raise ValueError(f"'{name}' is {list(array.shape)}, but must be [{', '.join(axes)}]")
    return array


def _optional(given: ArrayLike | None, name: str, dtype: str = "float32") -> Array | None:
    return None if given is None else _arrays.to_tensor(given, dtype, name)
