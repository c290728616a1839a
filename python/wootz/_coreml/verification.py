"""Checks a package that has been written: read back, it must give the model's answers to a made-up input."""

from dataclasses import dataclass

import numpy as np

from wootz import _messages
from wootz._arrays import Array
from wootz._coreml.refusals import UnsupportedError
from wootz._model import Info, Model, as_list

# Pairs of sizes to try for the open axes: the first, and the others. Windows need more than a sequence does.
_SIZES = ((2, 7), (2, 32), (2, 2), (1, 1), (1, 96), (1, 224), (7, 7))
# Of an output's largest magnitude. Sums are ordered differently; with halves, a GPU rounds and the CPU not.
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 3e-2


@dataclass
class Trial:
    ports: list[Info]
    inputs: list[Array]
    answers: list[Array] | None  # None if the model took no input that was made up.

    @property
    def shapes(self) -> list[list[int]]:
        """Core ML wants a usual shape for each input. These have a batch of 1."""
        return [
            [1 if axis == 0 and port.shape[0] is None else size for axis, size in enumerate(array.shape)]
            for port, array in zip(self.ports, self.inputs, strict=True)
        ]

    def check(self, copy: Model, has_halves: bool) -> None:
        if self.answers is None:
            _messages.warn("the package was read back, but not compared: the model refuses made-up inputs")
            return
        tolerance = _HALF_TOLERANCE if has_halves else _TOLERANCE
        answers = as_list(copy.predict(*self.inputs))
        for port, wanted, found in zip(copy.outputs, self.answers, answers, strict=True):
            if difference := _difference(wanted, found, tolerance):
                raise UnsupportedError(f"read back, the package's output '{port.name}' {difference}")


def make_trial(model: Model) -> Trial:
    ports, generator = model.inputs, np.random.default_rng(0)
    tried: list[list[Array]] = []
    for first, other in _SIZES:
        inputs = []
        for port in ports:
            shape = [
                (other if axis else first) if size is None else size for axis, size in enumerate(port.shape)
            ]
            # 0 and 1 are ids of any vocabulary, and the values of any mask.
            numbers = generator.random(shape) if port.dtype.kind == "f" else generator.random(shape) < 0.8
            inputs.append(np.asarray(numbers, port.dtype))
        tried.append(inputs)
        try:
            answers = as_list(model.predict(*inputs))
        except (RuntimeError, ValueError):
            continue
        if all(each.size for each in answers):
            return Trial(ports, inputs, answers)
    return Trial(ports, tried[0], None)


def _difference(wanted: Array, found: Array, tolerance: float) -> str | None:
    if (wanted.dtype, wanted.shape) != (found.dtype, found.shape):
        return f"is {found.dtype}{list(found.shape)}, but the model's is {wanted.dtype}{list(wanted.shape)}"
    if wanted.dtype.kind != "f":
        # Rounding may decide a near tie the other way.
        share = np.mean(wanted != found)
        return f"differs from the model's in {share:.0%} of its values" if share > tolerance else None
    scale = max(np.abs(wanted[np.isfinite(wanted)]).max(initial=0), 1e-4)
    is_far = ~np.isclose(found, wanted, rtol=0, atol=tolerance * scale, equal_nan=True)
    return f"has {found[is_far][0]} where the model's has {wanted[is_far][0]}" if is_far.any() else None
