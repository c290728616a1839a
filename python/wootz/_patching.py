"""Replaces functions of Keras, once they are seen to be what we take them for."""

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from wootz import _messages

Function = Callable[..., Any]


class UnknownKerasError(Exception):
    """Keras differs from what a hook relies on."""


class Patch(NamedTuple):
    owner: Any
    name: str
    replacement: Function

    def apply(self) -> None:
        setattr(self.owner, self.name, self.replacement)


def install(package: str, groups: Mapping[str, str]) -> None:
    """Installs each group of hooks that fits this Keras, and gives one warning for all the others.

    A group is a module of the package with a function `patches`, and is installed whole or not at all.
    """
    problems = []
    for module, subject in groups.items():
        try:
            patches = importlib.import_module(f"{package}.{module}").patches()
        except Exception as error:
            problems.append(f"{subject} ({error})")
            continue
        for patch in patches:
            patch.apply()
    if problems:
        _messages.warn(
            f"this Keras or TensorFlow differs from those we know, so {' and '.join(problems)} "
            "run as they do without Wootz. A newer Wootz may know it."
        )


def wrap(owner: Any, name: str, parameters: str, make_wrapper: Callable[[Function], Function]) -> Patch:
    """Returns a patch that wraps a function, which must take just these parameters."""
    stock = getattr(owner, name)
    if parameters_of(stock) != parameters.split():
        raise UnknownKerasError(f"{owner.__name__}.{name} takes {inspect.signature(stock)}")
    return wrap_any(owner, name, make_wrapper)


def wrap_any(owner: Any, name: str, make_wrapper: Callable[[Function], Function]) -> Patch:
    """The same for a wrapper that hands on whatever arguments it gets."""
    stock = getattr(owner, name)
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
