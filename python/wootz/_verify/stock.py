"""Runs a function on TensorFlow's own kernels: op by op, or into the graph that is being traced."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from wootz._verify import spellings
from wootz._verify.function import BRANCH, LOOP, Function, Node
from wootz._verify.spellings import Tensors

Compute = Callable[[Node, Tensors], Tensors]


def run(function: Function, inputs: Tensors, compute: Compute = spellings.compute) -> Tensors:
    values = {port: tf.constant(array) for port, array in function.constants.items()}
    values.update(zip(function.inputs, inputs, strict=True))
    last_reads = function.last_reads
    for position, node in enumerate(function.nodes):
        operands = [values[port] for port in node.inputs]
        for port in node.inputs:
            if last_reads[port] == position:
                values.pop(port, None)
        for index, result in enumerate(_run_node(node, operands, compute)):
            if (node.name, index) in last_reads:
                values[node.name, index] = result
    return [values[port] for port in function.outputs]


def _run_node(node: Node, operands: Tensors, compute: Compute) -> Tensors:
    if node.op == LOOP:
        return _run_loop(node, operands, compute)
    if node.op != BRANCH:
        return compute(node, operands)

    def way(name: str) -> Callable[[], Tensors]:
        return lambda: run(node.regions[name], operands[:-1], compute)

    results: Tensors = tf.nest.flatten(tf.cond(tf.reshape(operands[-1], []), way("then"), way("else")))
    return results


def _run_loop(node: Node, operands: Tensors, compute: Compute) -> Tensors:
    """The operands are the states, and then what no step changes."""
    condition, body = node.regions["condition"], node.regions["body"]
    states, invariants = list(operands[: len(body.outputs)]), operands[len(body.outputs) :]

    def goes_on(*now: Any) -> Any:
        return tf.reshape(run(condition, [*now, *invariants], compute)[0], [])

    def step(*now: Any) -> Tensors:
        return run(body, [*now, *invariants], compute)

    if tf.executing_eagerly():
        while goes_on(*states):
            states = list(step(*states))
        return states
    results: Tensors = tf.nest.flatten(
        tf.while_loop(goes_on, step, states, [tf.TensorShape(None)] * len(states))
    )
    return results


def regions_run_by(node: Node, operands: Tensors) -> Iterator[tuple[str, Function, Tensors]]:
    """Yields the way that a branch takes, or some steps of a loop: a phrase, a function and its inputs."""
    if node.op == BRANCH:
        yield f"inside {node}", node.regions["then" if operands[-1] else "else"], operands[:-1]
    if node.op != LOOP:
        return
    body = node.regions["body"]
    for number in itertools.count(1):
        if not run(node.regions["condition"], operands)[0]:
            return
        following = [*run(body, operands), *operands[len(body.outputs) :]]
        # A first state is mostly zeros, and padding fills one end of a sequence.
        if number <= 2 or not run(node.regions["condition"], following)[0]:
            yield f"at step {number} of {node}", body, operands
        operands = following
