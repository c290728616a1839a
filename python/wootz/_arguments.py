"""Checks of the native API's plain arguments, with errors that name them."""

import enum
import operator
from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from wootz import _native

Shape: TypeAlias = tuple[int | None, ...]
ShapeLike: TypeAlias = int | Sequence[int | None]

_Enum = TypeVar("_Enum", bound=enum.Enum)


def choice(kind: type[_Enum], given: str, name: str) -> _Enum:
    if isinstance(given, str) and given in kind.__members__:
        return kind[given]
    raise ValueError(f"'{name}' is {given!r}, but must be one of {', '.join(map(repr, kind.__members__))}")


def activation(given: str | None, name: str = "activation") -> _native.Activation:
    return choice(_native.Activation, "linear" if given is None else given, name)


def dtype(given: DTypeLike, name: str = "dtype") -> _native.DType:
    try:
        spelled = np.dtype(given).name
    except TypeError:
        spelled = str(given)
    return choice(_native.DType, spelled, name)


def integer(given: int, name: str) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        raise TypeError(f"'{name}' has {given!r} where it needs an integer") from None
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"'{name}' has {number}, which does not fit in 64 bits")
    return number


def integers(given: ShapeLike, name: str, none: int | None = None) -> list[int]:
    """Takes one integer or several. `none`, if given, stands for each None among several."""
    if not isinstance(given, Iterable):
        return [integer(given, name)]
    return [integer(none if each is None else each, name) for each in given]  # type: ignore[arg-type]


def pair(given: int | Sequence[int], name: str) -> list[int]:
    numbers = integers(given, name)
    if len(numbers) not in (1, 2):
        raise ValueError(f"'{name}' is {given!r}, but must be one integer or two")
    return [numbers[0], numbers[-1]]


def to_shape(sizes: Sequence[int]) -> Shape:
    return tuple(None if size == _native.ANY else size for size in sizes)
