"""The script of a random Keras model, as it is being written. Writing one needs no TensorFlow."""

import collections
import math
import random
from typing import NamedTuple

# In a row of a value. The more there are, the likelier it is that one lies within rounding of a kink.
MOST_ELEMENTS = 1500


class Code(str):
    """Text that goes into the script without quotes."""

    __repr__ = str.__str__


def call(function, *arguments, **options):
    """Spells a call. Options that are None keep their defaults."""
    named = [f"{name}={value!r}" for name, value in options.items() if value is not None]
    return Code(f"{function}({', '.join([*map(repr, arguments), *named])})")


class Value(NamedTuple):
    """A symbolic tensor. If it is `open`, the first size in `shape` is only the least that it can be."""

    name: Code
    shape: tuple
    masked: bool = False
    open: bool = False

    def __repr__(self):
        return self.name

    @property
    def rank(self):
        return len(self.shape)

    @property
    def width(self):
        return self.shape[-1]


class Layer(NamedTuple):
    """A layer that suits some value, and the shape of what it makes of it."""

    code: Code
    shape: tuple
    keeps_mask: bool = False

    @property
    def is_modest(self):
        return 0 < math.prod(self.shape) <= MOST_ELEMENTS and min(self.shape) > 0


class Script:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_legacy = self.chance(0.15)
        self.batch_size = self.pick(1, 2, 3, 4, 4, 5, 8, 17)
        self.has_fixed_batch = self.chance(0.15)
        self.lines = []
        # Each input, with the call that describes its data.
        self.inputs = {}
        # What the layers so far rule out later on.
        self.divides_by_mask = False
        self.has_second_gradient = True
        self.amplifies_noise = False
        self.loops = 0
        self._counts = collections.Counter()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def maybe(self, probability, *choices):
        return self.pick(*choices) if self.chance(probability) else None

    def between(self, low, high):
        return self.random.randint(low, high)

    def size(self):
        """Sizes on and off the widths of vectors and tiles."""
        return self.pick(1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 17, 32, 33)

    def dropout_rate(self, probability):
        return self.maybe(probability, 0.1, 0.3, 0.5)

    def name(self, stem):
        self._counts[stem] += 1
        return Code(f"{stem}{self._counts[stem]}")

    def define(self, stem, code):
        name = self.name(stem)
        self.lines.append(f"{name} = {code}")
        return name

    def value(self, code, shape, masked=False, open=False):
        return Value(self.define("x", code), tuple(shape), masked, open and len(shape) > 1)

    def apply(self, layer, x):
        return self.value(call(layer.code, x), layer.shape, x.masked and layer.keeps_mask, x.open)

    def input(self, shape, data, dtype=None, open=False):
        """`data` is the name of a function in `model_data`, and its arguments after the shape."""
        declared = (None, *shape[1:]) if open else shape
        batch_size = self.batch_size if self.has_fixed_batch else None
        name = self.name("input")
        code = call("keras.Input", declared, batch_size=batch_size, dtype=dtype, name=str(name))
        self.lines.append(f"{name} = {code}")
        value = Value(name, shape, open=open)
        self.inputs[value] = data
        return value
