"""What runs along axes: products, reductions and sorting."""

import numpy as np

from wootz._coreml.rule_table import RuleTable
from wootz._coreml.write.builder import Builder, Var, constant, known
from wootz._coreml.write.node import Node, Rule

RULES = RuleTable[Rule]()


@RULES.add("MatMul")
def _matmul(build: Builder, node: Node) -> Var:
    x, y = node.inputs
    if y.rank == 2 and x.rank in (2, 3) and y.val is not None and known(x) is None:
        return build("linear", x=x, weight=np.ascontiguousarray(y.val.T))
    return build("matmul", x=x, y=y)


def _reduction(kind: str) -> Rule:
    def translate(build: Builder, node: Node) -> Var:
        axes, keeps = node.integers(1), bool(node.get("keepdims", 1))
        if node[0].rank == 0 or (not axes and node.get("noop_with_empty_axes")):
            return node[0]
        return build.widened(node[0], "int32", lambda x: build(kind, x=x, axes=axes or None, keep_dims=keeps))

    return translate


def _extreme(kind: str) -> Rule:
    return lambda build, node: build(
        kind, x=node[0], axis=node.get("axis", 0), keep_dims=bool(node.get("keepdims", 1))
    )


@RULES.add("LogSoftmax")
def _log_softmax(build: Builder, node: Node) -> Var:
    along = {"axes": [node.get("axis", -1)], "keep_dims": True}
    shifted = build.binary("sub", node[0], build("reduce_max", x=node[0], **along))
    return build.binary("sub", shifted, build("reduce_log_sum_exp", x=shifted, **along))


@RULES.add("CumSum")
def _cumulative_sum(build: Builder, node: Node) -> Var:
    flags = {name: bool(node.get(name)) for name in ("exclusive", "reverse")}
    return build("cumsum", x=node[0], axis=constant(node[1]).item(), **flags)


@RULES.add("TopK")
def _top_k(build: Builder, node: Node) -> list[Var]:
    x, (count,) = node[0], build.elements(node[1])
    along = {"axis": node.get("axis", -1) % x.rank, "ascending": not node.get("largest", 1)}
    if isinstance(count, int):
        return list(build("topk", x=x, k=count, **along))
    order = build.slice(build("argsort", x=x, **along), {along["axis"]: (None, count, 1)})
    return [build("gather_along_axis", x=x, indices=order, axis=along["axis"]), order]


RULES.update(
    {f"Reduce{kind.title()}": _reduction(f"reduce_{kind}") for kind in ("max", "mean", "min", "prod", "sum")}
)
RULES.update(
    ArgMax=_extreme("reduce_argmax"),
    ArgMin=_extreme("reduce_argmin"),
    Softmax=lambda build, node: build("softmax", x=node[0], axis=node.get("axis", -1)),
)
