"""Arithmetic, comparisons, activations and casts."""

import functools

from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.rule_table import RuleTable
from wootz._coreml.write.builder import Builder, Var, like, type_of
from wootz._coreml.write.node import TYPES, Node, Rule

RULES = RuleTable[Rule]()

_FUNCTIONS = "Abs Atan Ceil Cos Erf Exp Floor Identity Round Sigmoid Sign Sin Softplus Softsign Sqrt Tanh"
_BINARY = {"Add": "add", "Sub": "sub", "Mul": "mul", "Pow": "pow", "Max": "maximum", "Min": "minimum"}
_BINARY |= {"And": "logical_and", "Or": "logical_or", "Xor": "logical_xor"}
_COMPARISONS = {"Equal": "equal", "Less": "less", "LessOrEqual": "less_equal"}
_COMPARISONS |= {"Greater": "greater", "GreaterOrEqual": "greater_equal"}


def _unary(kind: str, **defaults: float) -> Rule:
    return lambda build, node: build(
        kind, x=node[0], **{name: like(node[0], node.get(name, plain)) for name, plain in defaults.items()}
    )


def _binary(kind: str) -> Rule:
    return lambda build, node: functools.reduce(functools.partial(build.binary, kind), node.inputs)


def _comparison(kind: str) -> Rule:
    return lambda build, node: build.binary(
        kind, *(build.cast(each, "int32") if type_of(each) == "bool" else each for each in node.inputs)
    )


@RULES.add("Div")
def _divide(build: Builder, node: Node) -> Var:
    x, y = node.inputs
    if type_of(x) != "int32":
        return build.binary("real_div", x, y)
    magnitude = build.binary("floor_div", build("abs", x=x), build("abs", x=y))
    return build.binary("mul", magnitude, build.binary("mul", build("sign", x=x), build("sign", x=y)))


@RULES.add("Mod")
def _modulo(build: Builder, node: Node) -> Var:
    """Core ML does not say which sign its own `mod` gives."""
    if node.get("fmod"):
        raise UnsupportedError("fmod")
    x, y = node.inputs
    return build.binary("sub", x, build.binary("mul", build.binary("floor_div", x, y), y))


@RULES.add("Clip")
def _clip(build: Builder, node: Node) -> Var:
    x, low, high = node[0], node[1], node[2]
    if type_of(x) != "int32" and all(each is not None and each.val is not None for each in (low, high)):
        return build("clip", x=x, alpha=low.val, beta=high.val)
    x = x if low is None else build.binary("maximum", x, low)
    return x if high is None else build.binary("minimum", x, high)


@RULES.add("Selu")
def _selu(build: Builder, node: Node) -> Var:
    curve = build("elu", x=node[0], alpha=like(node[0], node.get("alpha", 1.6732632)))
    return build.binary("mul", curve, node.get("gamma", 1.050701))


@RULES.add("Cast")
def _cast(build: Builder, node: Node) -> Var:
    x, dtype = node[0], TYPES[node.get("to")]
    # coremltools would fold a plain cast, and store the weights in float32.
    if (type_of(x), dtype) == ("fp16", "fp32") and x.val is not None and x.val.size > 256:
        return build("constexpr_cast", source_val=x, output_dtype=dtype)
    return build.cast(x, dtype)


@RULES.add("Where")
def _where(build: Builder, node: Node) -> Var:
    return build("select", cond=node[0], a=node[1], b=node[2])


RULES.update({kind: _unary(kind.lower()) for kind in _FUNCTIONS.split()})
RULES.update({kind: _binary(name) for kind, name in _BINARY.items()})
RULES.update({kind: _comparison(name) for kind, name in _COMPARISONS.items()})
RULES.update(
    Elu=_unary("elu", alpha=1.0),
    HardSigmoid=_unary("sigmoid_hard", alpha=0.2, beta=0.5),
    LeakyRelu=_unary("leaky_relu", alpha=0.01),
    Log=_unary("log", epsilon=0.0),
    Neg=lambda build, node: build.binary("mul", node[0], -1),
    Not=_unary("logical_not"),
    Relu=lambda build, node: build.widened(node[0], "fp32", lambda x: build("relu", x=x)),
)
