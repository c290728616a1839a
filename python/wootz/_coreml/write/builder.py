"""coremltools' builder of ML Programs, with legal names and the shape arithmetic that many rules need."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from coremltools.converters.mil import Builder as Ops
from coremltools.converters.mil.mil import types

from wootz._arrays import Array
from wootz._coreml.names import Names
from wootz._coreml.refusals import UnsupportedError

# A value of a program. coremltools has no annotations.
Var = Any
# One that is not fixed is an int32 of shape [1].
Size = int | Var

_RESERVED = "any bf16 bool dict false fp16 fp32 fp64 func list program state string tensor true tuple"
_RESERVED += " int8 int16 int32 int64 uint8 uint16 uint32 uint64"


def fixed(size: Any) -> int | None:
    """Returns a size, unless it is a symbol or a value of the program."""
    is_number = isinstance(size, int | np.integer) or getattr(size, "is_Integer", False)
    return int(size) if is_number else None


def type_of(x: Var) -> str:
    return str(types.builtin_to_string(x.dtype))


def like(x: Var, number: Any) -> Any:
    return types.nptype_from_builtin(x.dtype)(number)


def known(x: Var) -> Array | None:
    if x.op is not None and x.op.op_type == "constexpr_cast":
        return np.asarray(x.op.source_val.val, np.float32)
    return None if x.val is None else np.asarray(x.val)


def constant(x: Var) -> Array:
    if (array := known(x)) is None:
        raise UnsupportedError("a parameter that is not constant")
    return array


def _unknown(states: Sequence[Var]) -> list[Var]:
    """coremltools takes a state that the first step leaves alone for a constant, and fails if it is not."""
    for state in states:
        state._sym_val = None
    return list(states)


class Builder:
    """Calling it adds an op, named after the layer."""

    def __init__(self) -> None:
        self.layer = ""
        self._names = Names(_RESERVED.split())

    def name(self, wanted: str) -> str:
        """Returns a name that Core ML and Swift take, and that nothing else has."""
        return self._names.take(re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", wanted, flags=re.ASCII)))

    def __call__(self, kind: str, **arguments: Any) -> Var:
        given = {name: value for name, value in arguments.items() if value is not None}
        return getattr(Ops, kind)(**{"name": self.name(self.layer or kind), **given})

    def binary(self, kind: str, x: Var, y: Var | float) -> Var:
        return self(kind, x=x, y=like(x, y) if isinstance(y, int | float) else y)

    def cast(self, x: Var, dtype: str) -> Var:
        return x if type_of(x) == dtype else self("cast", x=x, dtype=dtype)

    def widened(self, x: Var, dtype: str, function: Callable[[Var], Var]) -> Var:
        """Applies an op that takes no bools, with "int32", or only floats, with "fp32"."""
        if type_of(x) in (dtype, "fp16", "fp32"):
            return function(x)
        return self.cast(function(self.cast(x, dtype)), type_of(x))

    def transpose(self, x: Var, source: int, destination: int) -> Var:
        order = list(range(x.rank))
        order.insert(destination % x.rank, order.pop(source))
        return x if order == sorted(order) else self("transpose", x=x, perm=order)

    def unsqueeze(self, x: Var, axes: Sequence[int]) -> Var:
        return self("expand_dims", x=x, axes=list(axes)) if axes else x

    def scalar(self, x: Size) -> Var:
        return self("squeeze", x=x, axes=list(range(x.rank))) if not isinstance(x, int) and x.rank else x

    def size(self, x: Var, axis: int) -> Size:
        size = fixed(x.shape[axis])
        return self.elements(self("shape", x=x))[axis] if size is None else size

    def sizes(self, x: Var) -> list[Size]:
        return [self.size(x, axis) for axis in range(x.rank)]

    def elements(self, vector: Var) -> list[Size]:
        if (count := fixed(vector.shape[0])) is None:
            raise UnsupportedError("a result of unknown rank")
        numbers = [None] * count if vector.sym_val is None else [fixed(each) for each in vector.sym_val]
        return [
            self("slice_by_index", x=vector, begin=[at], end=[at + 1]) if number is None else number
            for at, number in enumerate(numbers)
        ]

    def vector(self, sizes: Sequence[Size]) -> Var:
        if all(isinstance(size, int) for size in sizes):
            return np.array(sizes, np.int32)
        parts = [np.array([size], np.int32) if isinstance(size, int) else size for size in sizes]
        return parts[0] if len(parts) == 1 else self("concat", values=parts, axis=0)

    def reshape(self, x: Var, sizes: Sequence[Size]) -> Var:
        if not sizes:
            return self.scalar(x)
        # A constant shape keeps the most sizes known.
        is_open = [fixed(size) in (None, -1) for size in sizes]
        if sum(is_open) == 1:
            sizes = [-1 if flag else size for flag, size in zip(is_open, sizes, strict=True)]
        return self("reshape", x=x if x.rank else self.unsqueeze(x, [0]), shape=self.vector(sizes))

    def zeros(self, sizes: Sequence[Size], of: Var) -> Var:
        return self("fill", shape=self.vector(sizes), value=like(of, 0))

    def slice(self, x: Var, slices: dict[int, tuple[Size | None, Size | None, int]]) -> Var:
        """For each of some axes, a start, a stop and a step as in Python."""
        starts, stops, steps = zip(
            *(slices.get(axis, (None, None, 1)) for axis in range(x.rank)), strict=True
        )
        return self(
            "slice_by_index",
            x=x,
            begin=self.vector([0 if each is None else each for each in starts]),
            end=self.vector([0 if each is None else each for each in stops]),
            stride=list(steps),
            begin_mask=[each is None for each in starts],
            end_mask=[each is None for each in stops],
        )

    def pad(self, x: Var, amounts: Sequence[Size], value: Any) -> Var:
        """The amounts are a pair for each of the last axes."""
        return self.widened(
            x, "fp32", lambda x: self("pad", x=x, pad=self.vector(amounts), constant_val=like(x, value))
        )

    def gather(self, x: Var, indices: Var, axis: int) -> Var:
        return self.widened(x, "int32", lambda x: self("gather", x=x, indices=indices, axis=axis))

    def repeat(
        self,
        steps: Size,
        states: Sequence[Var],
        items: Sequence[Var],
        step: Callable[[Var, list[Var]], list[Var]],
    ) -> list[Var]:
        """`step` takes its number and the states. It gives the next, then values like `items` to stack."""
        stacks = [self.zeros([steps, *self.sizes(item)], self._storable(item)) for item in items]
        limit = self.scalar(steps)

        def body(number: Var, *carried: Var) -> list[Var]:
            made = step(number, list(carried[: len(states)]))
            following = made[: len(states)]
            place = self.unsqueeze(number, [0])
            for stack, item in zip(carried[len(states) :], made[len(states) :], strict=True):
                row = self.unsqueeze(self._storable(item), [0])
                following.append(self("scatter", data=stack, indices=place, updates=row, mode="update"))
            return [self.binary("add", number, 1), *following]

        _, *results = self.loop(
            lambda number, *_: self.binary("less", number, limit), body, [0, *states, *stacks]
        )
        return [self.cast(each, type_of(was)) for each, was in zip(results, [*states, *items], strict=True)]

    def loop(self, test: Callable[..., Var], body: Callable[..., list[Var]], states: list[Var]) -> list[Var]:
        def step(*before: Var) -> list[Var]:
            return _unknown(self.copies(body(*_unknown(before))))

        made = self(
            "while_loop", _cond=lambda *now: test(*_unknown(now)), _body=step, loop_vars=tuple(states)
        )
        return list(made) if isinstance(made, list | tuple) else [made]

    def copies(self, values: Sequence[Var]) -> list[Var]:
        """A block's outputs must be its own."""
        return [self("identity", x=each) for each in values]

    def _storable(self, x: Var) -> Var:
        return self.cast(x, "int32") if type_of(x) == "bool" else x
