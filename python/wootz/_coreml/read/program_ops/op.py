"""One op of an ML Program, as a rule sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from wootz._arrays import Array
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.refusals import DamagedError


@dataclass
class Op:
    arguments: dict[str, list[Value]]
    output_count: int

    def __getitem__(self, name: str) -> Value:
        if not self.arguments.get(name):
            raise DamagedError(f"it lacks its argument '{name}'")
        return self.arguments[name][0]

    def get(self, name: str) -> Value | None:
        return self[name] if name in self.arguments else None

    def array(self, name: str) -> Array | None:
        return self[name].array() if name in self.arguments else None

    def scalar(self, name: str, default: Any = None) -> Any:
        return self[name].array().item() if name in self.arguments or default is None else default

    def integers(self, name: str, default: Sequence[int] = ()) -> list[int]:
        return [int(each) for each in self[name].array().ravel()] if name in self.arguments else list(default)

    def axes(self) -> list[int]:
        return self.integers("axes", range(self["x"].rank))


Rule = Callable[[Graph, Op], Value | list[Value]]


def plain(kind: str, *names: str) -> Rule:
    return lambda graph, op: graph(kind, *(op[name] for name in names))
