"""The character of a generated graph, and the values that it is called with."""

import dataclasses

import numpy as np

SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 1e30, -1e30, 1e-30, 90.0, -90.0]
# The call in which a graph with a mistake gets its bad input. Good calls come before and after it.
BAD_CALL = 1


@dataclasses.dataclass(frozen=True)
class Traits:
    # "smooth"; "round", which is full of ties and zeros; or "special", which adds NaN and extremes.
    numbers: str
    # For each call, the size of the axes that the graph does not know.
    open_sizes: tuple
    has_open_sizes: bool
    has_empty_axes: bool
    has_mistake: bool
    has_variables: bool
    is_large: bool

    @classmethod
    def draw(cls, random):
        has_empty_axes, has_mistake = random.random() < 0.08, random.random() < 0.12
        has_variables = random.random() < 0.25
        calls = 3 if has_mistake or has_variables else 2
        return cls(
            numbers=random.choices(["smooth", "round", "special"], [6, 2, 2])[0],
            open_sizes=tuple(random.choices([0 if has_empty_axes else 4, 1, 2, 3, 5, 9], k=calls)),
            has_open_sizes=random.random() < 0.35,
            has_empty_axes=has_empty_axes,
            has_mistake=has_mistake,
            has_variables=has_variables,
            is_large=random.random() < 0.05,
        )


def numbers(generator, style, dtype, shape):
    if dtype == "bool":
        return generator.random(shape) < generator.choice([0.1, 0.5, 0.9])
    if dtype != "float32":
        values, limits = generator.integers(-9, 10, shape), np.iinfo(dtype)
        special = [limits.min, limits.max, limits.min + 1, limits.max // 2 + 2, 2**24 + 1]
    elif style == "round":
        values = generator.integers(-5, 6, shape) / 2
    else:
        values, special = generator.normal(size=shape), SPECIAL_FLOATS
    if style == "special":
        # Few enough that a sum or a product of a row need not be NaN.
        share = min(0.3, 3 / max(np.size(values), 1))
        values = np.where(generator.random(shape) < share, generator.choice(special, shape), values)
    return np.asarray(values, dtype)


def ids(generator, dtype, shape, limit, is_bad):
    values = np.asarray(generator.integers(0, max(limit, 1), shape), dtype)
    if is_bad and values.size:
        values.flat[generator.integers(values.size)] = generator.choice([-1, limit, np.iinfo(dtype).max])
    return values
