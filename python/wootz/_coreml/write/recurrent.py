"""ONNX's recurrent ops as Core ML's own, or as a loop where those compute something else."""

import numpy as np

from wootz._arrays import Array
from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.write.builder import Builder, Var, constant, like, type_of
from wootz._coreml.write.node import Node
from wootz._coreml.write.rules import RULES

_USUAL = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}
# Where ONNX has each of Core ML's gates: i, f, o, c; or r, h, z.
_GATES = {"LSTM": [0, 2, 1, 3], "GRU": [1, 2, 0], "RNN": [0]}
_PARAMETERS = {"Affine": 2, "Elu": 1, "HardSigmoid": 2, "LeakyRelu": 1, "ScaledTanh": 2}


class _Layer:
    def __init__(self, build: Builder, node: Node, kind: str) -> None:
        if node.get("direction") == "bidirectional" or node[7] is not None or node.get("input_forget"):
            raise UnsupportedError("two directions, peepholes or coupled gates")
        self._build, self._node, self._kind = build, node, kind
        self._input_weights, self._state_weights = constant(node[1])[0], constant(node[2])[0]
        rows, dtype = self._input_weights.shape[0], self._input_weights.dtype
        self._biases = np.zeros((2, rows), dtype) if node[3] is None else constant(node[3]).reshape(2, rows)
        self._has_halves = all(type_of(node[at]) == "fp16" or node[at].val is None for at in (1, 2))
        self._is_reversed = node.get("direction") == "reverse"
        self._names = node.get("activations", _USUAL[kind])

    def translate(self) -> list[Var]:
        build, node = self._build, self._node
        x = build("reverse", x=node[0], axes=[0]) if self._is_reversed else node[0]
        zeros = build.zeros([build.size(x, 1), node.get("hidden_size")], x)
        given = [node[5], node[6]] if self._kind == "LSTM" else [node[5]]
        states = [zeros if each is None else build("squeeze", x=each, axes=[0]) for each in given]
        # Core ML's GRU resets the state before the product. Its other activations are not fully specified.
        has_own_op = set(self._names) <= {"Sigmoid", "Tanh"} and node[4] is None
        has_own_op &= not node.get("linear_before_reset") and node.get("clip") is None
        outputs, *last = self._own_op(x, states) if has_own_op else self._loop(x, states)
        outputs = build("reverse", x=outputs, axes=[0]) if self._is_reversed else outputs
        return [build.unsqueeze(outputs, [1]), *(build.unsqueeze(each, [0]) for each in last)]

    def _own_op(self, x: Var, states: list[Var]) -> list[Var]:
        def reorder(stacked: Array) -> Array:
            gates = np.split(stacked, len(_GATES[self._kind]))
            return np.concatenate([gates[at] for at in _GATES[self._kind]])

        roles = [*("recurrent_activation", "cell_activation")[: len(self._names) - 1], "activation"]
        # Before iOS 17, these ops take only float32.
        build, names = self._build, ("x", "initial_h", "initial_c")
        results = build(
            self._kind.lower(),
            weight_ih=self._stored(reorder(self._input_weights), "fp32"),
            weight_hh=self._stored(reorder(self._state_weights), "fp32"),
            bias=reorder(self._biases.sum(0, np.float32)),
            output_sequence=True,
            **{name: build.cast(each, "fp32") for name, each in zip(names, [x, *states], strict=False)},
            **{role: name.lower() for role, name in zip(roles, self._names, strict=True)},
        )
        return [build.cast(each, type_of(x)) for each in results]

    def _stored(self, weights: Array, dtype: str) -> Var:
        """Weights that came in float16 stay so in the file, whatever the type of the arithmetic."""
        if dtype == "fp32" and self._has_halves:
            return self._build("constexpr_cast", source_val=weights.astype(np.float16), output_dtype=dtype)
        return weights

    def _linear(self, x: Var, weights: Array, bias: Array) -> Var:
        return self._build("linear", x=x, weight=self._stored(weights, type_of(x)), bias=bias)

    def _loop(self, x: Var, states: list[Var]) -> list[Var]:
        build, lengths, steps = self._build, self._node[4], self._build.size(x, 0)
        projected = self._linear(x, self._input_weights, self._biases[0])
        advance = {"LSTM": self._lstm_step, "GRU": self._gru_step, "RNN": self._simple_step}[self._kind]

        def step(number: Var, before: list[Var]) -> list[Var]:
            after = advance(build.gather(projected, number, 0), before)
            if lengths is None:
                return [*after, after[0]]
            if self._is_reversed:
                number = build("sub", x=build.scalar(steps), y=build.binary("add", number, 1))
            counts = build.unsqueeze(build.binary("less", number, lengths), [1])
            pairs = [*zip(after, before, strict=True), (after[0], like(x, 0))]
            return [build("select", cond=counts, a=new, b=old) for new, old in pairs]

        *last, outputs = build.repeat(steps, states, states[:1], step)
        return [outputs, *last]

    def _activate(self, which: int, x: Var) -> Var:
        build, name, terms = self._build, self._names[which], {}
        for at, term in enumerate(("alpha", "beta")):
            # Each activation takes from the lists only the numbers that it has.
            earlier = sum(_PARAMETERS.get(each, 0) > at for each in self._names[:which])
            if _PARAMETERS.get(name, 0) > at:
                terms[term] = like(x, self._node.get(f"activation_{term}")[earlier])
        if (limit := self._node.get("clip")) is not None:
            x = build("clip", x=x, alpha=like(x, -limit), beta=like(x, limit))
        if name in ("Affine", "ScaledTanh"):
            return build("linear_activation" if name == "Affine" else "scaled_tanh", x=x, **terms)
        return RULES[name](build, Node([x], terms))

    def _recall(self, state: Var, rows: slice = slice(None)) -> Var:
        return self._linear(state, self._state_weights[rows], self._biases[1][rows])

    def _simple_step(self, news: Var, states: list[Var]) -> list[Var]:
        return [self._activate(0, self._build.binary("add", news, self._recall(states[0])))]

    def _lstm_step(self, news: Var, states: list[Var]) -> list[Var]:
        build, (hidden, memory) = self._build, states
        *gates, candidate = build(
            "split", x=build.binary("add", news, self._recall(hidden)), num_splits=4, axis=1
        )
        admit, emit, keep = (self._activate(0, each) for each in gates)
        admitted = build.binary("mul", admit, self._activate(1, candidate))
        memory = build.binary("add", build.binary("mul", keep, memory), admitted)
        return [build.binary("mul", emit, self._activate(2, memory)), memory]

    def _gru_step(self, news: Var, states: list[Var]) -> list[Var]:
        build, (hidden,), units = self._build, states, self._state_weights.shape[1]
        gates, candidate = build("split", x=news, split_sizes=[2 * units, units], axis=1)
        gates = self._activate(0, build.binary("add", gates, self._recall(hidden, slice(2 * units))))
        keep, reset = build("split", x=gates, num_splits=2, axis=1)
        if self._node.get("linear_before_reset"):
            recalled = build.binary("mul", reset, self._recall(hidden, slice(2 * units, None)))
        else:
            recalled = self._recall(build.binary("mul", reset, hidden), slice(2 * units, None))
        candidate = self._activate(1, build.binary("add", candidate, recalled))
        return [
            build.binary("add", candidate, build.binary("mul", keep, build.binary("sub", hidden, candidate)))
        ]


def translate(build: Builder, node: Node, kind: str) -> list[Var]:
    return _Layer(build, node, kind).translate()
