"""Replaces functions of Keras, once they are seen to be what we take them for."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

Function = Callable[..., Any]


class UnknownKerasError(Exception):
    """Keras differs from what a hook relies on."""


class Patch(NamedTuple):
    owner: Any
    name: str
    replacement: Function

    def apply(self) -> None:
        setattr(self.owner, self.name, self.replacement)


def wrap(owner: Any, name: str, parameters: str, make_wrapper: Callable[[Function], Function]) -> Patch:
    """Returns a patch that wraps a function, which must take just these parameters."""
    stock = getattr(owner, name)
    if parameters_of(stock) != parameters.split():
        raise UnknownKerasError(f"{owner.__name__}.{name} takes {inspect.signature(stock)}")
    return Patch(owner, name, functools.wraps(stock)(make_wrapper(stock)))


def require_known_options(owner: type, known: str) -> None:
    """Refuses a class with an option that we have never seen, and so would silently ignore."""
    unknown = set(parameters_of(owner)) - set(known.split())
    if unknown:
        raise UnknownKerasError(f"{owner.__name__} has the new option {', '.join(sorted(unknown))}")


def parameters_of(function: Function) -> list[str]:
    if isinstance(function, type):
        return parameters_of(function.__init__)[1:]  # type: ignore[misc]
    return list(inspect.signature(function).parameters)
