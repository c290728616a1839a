"""An ML Program: its function's inputs, its blocks with their control flow, and its outputs."""

from collections import ChainMap
from collections.abc import Sequence

import numpy as np

from wootz._coreml.package import Message, Source
from wootz._coreml.read import constants, features
from wootz._coreml.read.features import Results, Supply, blaming
from wootz._coreml.read.graph import Graph, Value, widen
from wootz._coreml.read.program_ops import OPS
from wootz._coreml.read.program_ops.op import Op
from wootz._coreml.refusals import DamagedError, Lacks

Scope = ChainMap[str, Value]

_KNOWN = {*OPS, *constants.EXPRESSIONS, "classify", "cond", "while_loop"}


def translate(
    graph: Graph, function: Message, description: Message, supply: Supply, lacks: Lacks, source: Source
) -> Results:
    if function.opset not in function.block_specializations:
        raise DamagedError(f"the program has no block for its opset '{function.opset}'")
    block = function.block_specializations[function.opset]
    _list_missing(block, lacks)
    declared = {each.name: each.type for each in function.inputs}
    scope: Scope = ChainMap()
    for feature in description.input:
        graph.layer = feature.name
        with blaming(f"the input '{feature.name}'"):
            scope[feature.name] = _take(graph, feature, declared[feature.name], supply)
    translation = _Translation(graph, source, lacks)
    translation.run(block, scope, [])
    lacks.check()

    results = Results({}, translation.labels)
    with blaming("the outputs"):
        for feature in description.output:
            if features.kind(feature) == "image":
                results.outputs[feature.name] = features.to_pixels(graph, feature, scope[feature.name])
            elif results.labels is None or feature.name != description.predictedFeatureName:
                results.outputs[feature.name] = scope[feature.name]
    return results


def _list_missing(block: Message, lacks: Lacks) -> None:
    for operation in block.operations:
        if operation.type not in _KNOWN:
            lacks.add(operation.type, _name(operation))
        for inner in operation.blocks:
            _list_missing(inner, lacks)


def _name(operation: Message) -> str:
    if "name" in operation.attributes:
        for name in operation.attributes["name"].immediateValue.tensor.strings.values:
            return str(name)
    return str(operation.outputs[0].name if operation.outputs else operation.type)


def _take(graph: Graph, feature: Message, declared: Message, supply: Supply) -> Value:
    dtype, shape = constants.tensor_type(declared)
    if features.kind(feature) != "image":
        return supply(feature.name, widen(dtype), shape)
    _, channels, height, width = shape
    return features.from_pixels(
        graph, feature, supply(feature.name, np.float32, (1, height, width, channels))
    )


class _Translation:
    def __init__(self, graph: Graph, source: Source, lacks: Lacks) -> None:
        self.labels: list[str] | list[int] | None = None
        self._graph = graph
        self._source = source
        self._lacks = lacks

    def run(self, block: Message, scope: Scope, inputs: Sequence[Value]) -> list[Value]:
        scope.update(zip((each.name for each in block.inputs), inputs, strict=True))
        for operation in block.operations:
            self._graph.layer = name = _name(operation)
            results = None
            with blaming(f"the op '{name}' ({operation.type})"):
                if operation.type in _KNOWN:
                    with self._lacks.noting(operation.type, name):
                        results = self._apply(operation, scope)
                names = [each.name for each in operation.outputs]
                scope.update(zip(names, results or self._stand_ins(operation.outputs), strict=True))
        return [_find(scope, name) for name in block.outputs]

    def _stand_ins(self, declared: Sequence[Message]) -> list[Value]:
        """Returns values of the declared types. With those, the search for what else is lacking goes on."""
        try:
            types = [constants.tensor_type(each.type) for each in declared]
        except RuntimeError:
            self._lacks.check()
            raise
        return [self._graph.value(widen(dtype), shape) for dtype, shape in types]

    def _apply(self, operation: Message, scope: Scope) -> list[Value]:
        graph = self._graph
        arguments = {
            name: [self._bind(each, scope) for each in argument.arguments]
            for name, argument in operation.inputs.items()
        }
        op = Op(arguments, len(operation.outputs))
        if operation.type in constants.EXPRESSIONS:
            return self._evaluate(operation, op)
        if operation.type == "classify":
            self.labels = op["classes"].array().tolist()
            return [features.class_scores(graph, op["probabilities"], op["classes"].array().size)] * 2
        if operation.type == "cond":
            return self._branch(operation, op, scope)
        if operation.type == "while_loop":
            return self._loop(operation, op, scope)
        made = OPS[operation.type](graph, op)
        results = made if isinstance(made, list) else [made]
        return [self._conform(*pair) for pair in zip(results, operation.outputs, strict=True)]

    def _bind(self, binding: Message, scope: Scope) -> Value:
        if binding.HasField("value"):
            return self._graph.constant(constants.read(binding.value, self._source))
        return _find(scope, binding.name)

    def _conform(self, result: Value, declared: Message) -> Value:
        """Gives a result its declared type, and the sizes that only the declaration knows."""
        if declared.type.tensorType.rank < 0:
            return result
        dtype, shape = constants.tensor_type(declared.type)
        result = self._graph.cast(result, widen(dtype))
        if declared.type.HasField("listType"):
            return result
        if len(shape) != result.rank and {*shape, *result.shape} == {1}:
            return self._graph.reshape(result, [1] * len(shape))
        pairs = list(zip(result.shape, shape, strict=False))
        if len(shape) != result.rank or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise DamagedError(f"its result is {list(result.shape)}, but is declared as {list(shape)}")
        result.shape = tuple(said if found is None else found for found, said in pairs)
        return result

    def _evaluate(self, operation: Message, op: Op) -> list[Value]:
        """Before iOS 18, the parameters of a constant are attributes."""
        stored = {name: each for name, each in operation.attributes.items() if name != "name"}
        parameters = {name: constants.read(each, self._source) for name, each in stored.items()}
        for name in op.arguments:
            parameters[name] = op[name].array() if (given := op[name].constant) is None else given
        made = constants.EXPRESSIONS[operation.type](**parameters)
        return [self._graph.constant(each) for each in (made if isinstance(made, list) else [made])]

    def _branch(self, operation: Message, op: Op, scope: Scope) -> list[Value]:
        graph, branches = self._graph, {}
        for name, block in zip(("then_branch", "else_branch"), operation.blocks, strict=True):
            with graph.block([]) as branches[name]:
                branches[name].outputs = self.run(block, scope.new_child(), [])
        results = self._stand_ins(operation.outputs)
        graph.add("If", [graph.reshape(op["pred"], [])], results, **branches)
        return results

    def _loop(self, operation: Message, op: Op, scope: Scope) -> list[Value]:
        graph, (test, step), first = self._graph, operation.blocks, op.arguments["loop_vars"]
        name = graph.layer

        def goes_on(values: Sequence[Value]) -> Value:
            (answer,) = self.run(test, scope.new_child(), values)
            return graph.reshape(answer, [])

        starts = goes_on(first)
        graph.layer = name
        carried = self._stand_ins(step.inputs)
        with graph.block([graph.value(np.int64, ()), graph.value(np.bool_, ()), *carried]) as body:
            following = self.run(step, scope.new_child(), carried)
            body.outputs = [goes_on(following), *following]
        results = self._stand_ins(operation.outputs)
        graph.add("Loop", [None, starts, *first], results, body=body)
        return results


def _find(scope: Scope, name: str) -> Value:
    if name not in scope:
        raise DamagedError(f"nothing gives the value '{name}'")
    return scope[name]
