"""Holds a recorded call to stock TensorFlow, and finds the first op that differs.

A whole program can hide a fault: in a deep net, rounding alone moves a gradient by a percent. So a function
whose results are not plainly close is cut into parts, and each is run on both sides from stock's operands,
down to single ops. Those are well conditioned, whatever the net is.
"""

import bisect
import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from wootz._verify import engine, noise, stock
from wootz._verify.call import Call
from wootz._verify.difference import Difference
from wootz._verify.function import Function, Port
from wootz._verify.spellings import Tensors
from wootz._verify.tensors import to_tensor, to_value
from wootz._verify.values import TensorList, Value

# Each level of parts costs a few runs of the whole.
_PARTS = 12

# TensorFlow's own kernels for these differ on NaN and infinity, as docs/ops.md tells.
_OPEN_ENDED = ("MaxPool", "TopK")


class UndecidedError(Exception):
    """There is no one answer of stock's to hold a result to."""


@dataclasses.dataclass
class Comparison:
    """One function's results, on both sides."""

    function: Function
    inputs: Tensors
    expected: Tensors
    largest: float
    doubts: dict[Port, Difference]  # Of the outputs that are not plainly close.
    is_settled: bool = False

    def disagrees(self) -> bool:
        """Drops the doubts that rounding explains, and returns whether any are left."""
        if self.doubts and not self.is_settled:
            for variation in noise.variations(self.function, self.inputs):
                for port, value in zip(self.function.outputs, variation, strict=True):
                    if port in self.doubts:
                        self.doubts[port].allow_for(to_value(value))
                self.doubts = {port: each for port, each in self.doubts.items() if not each.is_allowed}
                if not self.doubts:
                    break
        self.is_settled = True
        return bool(self.doubts)

    def describe(self, remark: str = "") -> str:
        """Names the first op with a result that is in doubt."""
        positions = {node.name: position for position, node in enumerate(self.function.nodes)}
        name, index = port = min(self.doubts, key=lambda port: positions.get(port[0], -1))
        node = self.function.nodes[positions[name]] if name in positions else f"'{name}' (Const)"
        return f"{node}{remark}: its output {index} {self.doubts[port]}"


class Search:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.whole = self._compare(call.function, [to_tensor(value) for value in call.inputs], call.outputs)

    def find_fault(self, is_thorough: bool) -> str | None:
        """Unless it `is_thorough`, it looks inside only if the recorded results are wrong."""
        whole = self.whole
        if not whole.doubts or not (whole.disagrees() or is_thorough):
            return None
        try:
            if fault := self._find_inside(whole.function, whole.inputs):
                return fault
            if not whole.disagrees():
                return None
            if self._compare(whole.function, whole.inputs).disagrees():
                return self._blame(whole)
            remark = "a second run of the call was right"
        except Exception as error:
            if isinstance(error, UndecidedError) or not whole.disagrees():
                raise
            remark = f"the search inside failed: {error}"
        return whole.describe(f" or one before it ({remark})")

    def _compare(
        self, function: Function, inputs: Tensors, actual: Sequence[Value] | None = None
    ) -> Comparison:
        """Without `actual` results, the engine computes them."""
        tensors = stock.run(function, inputs)
        expected = [to_value(tensor) for tensor in tensors]
        if actual is None:
            lists = [isinstance(value, TensorList) for value in expected]
            actual = engine.run(function, [to_value(x) for x in inputs], lists, self._call.device)
        largest, doubts = 0.0, {}
        for port, ours, theirs in zip(function.outputs, actual, expected, strict=True):
            difference = Difference(ours, theirs, self._call.replaced.get(port))
            largest = max(largest, difference.largest)
            if not difference.is_allowed:
                doubts[port] = difference
        return Comparison(function, inputs, tensors, largest, doubts)

    def _find(self, comparison: Comparison, where: str) -> str | None:
        if not comparison.doubts:
            return None
        if fault := self._find_inside(comparison.function, comparison.inputs, where):
            return fault
        return self._blame(comparison, where) if comparison.disagrees() else None

    def _find_inside(self, function: Function, inputs: Tensors, where: str = "") -> str | None:
        values = dict(zip(function.inputs, inputs, strict=True))
        count = len(function.nodes)
        if count == 1:
            values |= {port: to_tensor(array) for port, array in function.constants.items()}
            (node,) = function.nodes
            for place, region, operands in stock.regions_run_by(node, [values[port] for port in node.inputs]):
                if fault := self._find(self._compare(region, operands), f", {place}{where}"):
                    return fault
            return None
        for start, stop in itertools.pairwise(sorted({count * i // _PARTS for i in range(_PARTS + 1)})):
            part = function.part(start, stop)
            comparison = self._compare(part, [values[port] for port in part.inputs])
            if fault := self._find(comparison, where):
                return fault
            values.update(zip(part.outputs, comparison.expected, strict=True))
            values = {port: x for port, x in values.items() if function.last_reads.get(port, -1) >= stop}
        return None

    def _blame(self, comparison: Comparison, where: str = "") -> str:
        """Describes a disagreement that no smaller part has: a single op's, or a fused kernel's."""
        function = comparison.function
        if len(function.nodes) <= 1:
            for node in function.nodes:
                if node.op.startswith(_OPEN_ENDED) and not all(
                    np.isfinite(x).all() for x in comparison.inputs
                ):
                    raise UndecidedError(
                        f"{node} got NaN or infinity, on which TensorFlow's own kernels differ"
                    )
            return comparison.describe(where)
        values = dict(zip(function.inputs, comparison.inputs, strict=True))
        shortest = comparison

        def disagrees_up_to(stop: int) -> bool:
            nonlocal shortest
            part = function.part(0, stop)
            found = self._compare(part, [values[port] for port in part.inputs])
            if found.disagrees():
                shortest = found
            return found.disagrees()

        bisect.bisect_left(range(1, len(function.nodes)), True, key=disagrees_up_to)
        return shortest.describe(f"{where}, when compiled together with the ops before it")
