"""The inputs and targets of a random model."""

import numpy as np


class Data:
    """Draws arrays of `rows` rows."""

    def __init__(self, seed, rows, blank_rows):
        self._random = np.random.default_rng(seed)
        self._rows = rows
        self._blank_rows = blank_rows

    def numbers(self, shape):
        return self._random.normal(size=(self._rows, *shape)).astype("float32")

    def amounts(self, shape):
        return self._random.uniform(0.5, 2, (self._rows, *shape)).astype("float32")

    def sample_weights(self, shape):
        return self.amounts(shape) * self.flags(shape)

    def flags(self, shape):
        return self._random.random((self._rows, *shape)) < 0.75

    def bits(self, shape):
        return self.classes(shape, 2).astype("float32")

    def classes(self, shape, count):
        return self._random.integers(0, count, (self._rows, *shape))

    def one_hot(self, shape):
        return np.eye(shape[-1], dtype="float32")[self.classes(shape[:-1], shape[-1])]

    def tokens(self, shape, words):
        return (1 + self.classes(shape, words - 1)) * self._mask(shape[0])

    def padded(self, shape, filler):
        return np.where(self._mask(shape[0])[..., None], self.numbers(shape), np.float32(filler))

    def _mask(self, steps):
        """Each row is whole, padded at its end, padded at its start, full of holes, or blank."""
        lengths = self._random.integers(1, steps + 1, (self._rows, 1))
        prefix = np.arange(steps) < lengths
        forms = [np.ones_like(prefix), prefix, prefix[:, ::-1], self.flags((steps,)), np.zeros_like(prefix)]
        mask = np.choose(self.classes((1,), len(forms)), forms)
        if not self._blank_rows:
            mask[:, 0] |= ~mask[:, : max(steps - 1, 1)].any(axis=1)
        return mask
