"""Runs one of TensorFlow's own ops by its name, eagerly or into a graph."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_registry


@functools.cache
def _definition(op: str) -> Any:
    definition = op_def_registry.get(op)
    if definition is None:
        raise NotImplementedError(f"TensorFlow has no op {op}")
    return definition


def _spread(arguments: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
    """Returns an op's argument for each of the tensors that they stand for."""

    def count(argument: Any) -> int:
        if argument.type_list_attr:
            return len(attributes[argument.type_list_attr].list.type)
        return attributes[argument.number_attr].i if argument.number_attr else 1

    return [argument for argument in arguments for _ in range(count(argument))]


def type_attributes(op: str, attributes: Mapping[str, Any]) -> list[str]:
    """Returns the attribute that gives each operand's type, or ""."""
    return [argument.type_attr for argument in _spread(_definition(op).input_arg, attributes)]


def run(op: str, attributes: Mapping[str, Any], operands: Sequence[Any]) -> Sequence[Any]:
    """Types follow the operands, and attributes that the op lacks are dropped."""
    definition = _definition(op)
    own = {each.name: attributes[each.name] for each in definition.attr if each.name in attributes}
    for name, operand in zip(type_attributes(op, own), operands, strict=True):
        if name:
            own[name] = tf.compat.v1.AttrValue(type=operand.dtype.as_datatype_enum)
    results: Sequence[Any]
    if tf.executing_eagerly():
        kinds = {each.name: each.type for each in definition.attr}
        flat = tuple(item for name, value in own.items() for item in (name, _to_python(value, kinds[name])))
        count = len(_spread(definition.output_arg, own))
        results = execute.execute(op, count, list(operands), flat, context.context())
    else:
        results = tf.compat.v1.get_default_graph().create_op(op, list(operands), attrs=own).outputs
    return results


_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b", "type": "type", "shape": "shape"}


def _to_python(value: Any, kind: str) -> Any:
    if kind.startswith("list("):
        return list(getattr(value.list, _FIELDS[kind[5:-1]]))
    return tf.TensorShape(value.shape) if kind == "shape" else getattr(value, _FIELDS[kind])
