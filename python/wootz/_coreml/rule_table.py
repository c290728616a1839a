"""How a file says which ops it translates."""

from collections.abc import Callable
from typing import Any, TypeVar

_Rule = TypeVar("_Rule", bound=Callable[..., Any])


class RuleTable(dict[str, _Rule]):
    """The function that translates each kind of op."""

    def add(self, kind: str) -> Callable[[_Rule], _Rule]:
        """A decorator, for a rule that is too long for a row of `update`."""
        return lambda rule: self.setdefault(kind, rule)
