"""Random TensorFlow graphs: a few steps from `graph_steps`, traced once and called two or three times."""

import random

import graph_steps
import numpy as np
import tensorflow as tf
from cases import unchanged
from graph_draft import STEPS, Draft
from graph_inputs import Traits
from graph_listing import listing


class GraphCase:
    def __init__(self, seed):
        self._seed = seed
        self.traits = Traits.draw(random.Random(f"traits {seed}"))

    @property
    def description(self):
        draft, _ = self.trace()
        return f"{self.traits}\n{listing(draft)}"

    def trace(self, jitter=unchanged):
        """Gives the finished draft, and a function without arguments that calls its graph."""
        draft = Draft(self._seed, self.traits, jitter)
        draft.weights = _weights(draft)
        passed, captured = _variables(draft) if self.traits.has_variables else ([], [])

        @tf.function(autograph=False)
        def function(*arguments):
            draft.graph = tf.compat.v1.get_default_graph()
            draft.variables = [*arguments, *captured]
            return _build(draft)

        function.get_concrete_function(*passed)
        return draft, lambda: function(*passed)

    def run(self, jitter=unchanged):
        draft, call = self.trace(jitter)
        results = {}
        for number in range(len(self.traits.open_sizes)):
            draft.call = number
            try:
                results |= {f"call {number}, {name}": x for name, x in call().items()}
            except tf.errors.OpError as error:
                if isinstance(error, tf.errors.UnimplementedError) or "not yet support" in error.message:
                    raise NotImplementedError(error.message.splitlines()[-2]) from None
                results[f"call {number}"] = type(error).__name__
                if draft.variables:
                    break  # Which writes came before the error is open.
            if draft.variables and number == 1:
                _disturb(draft.all_variables[0])
        else:
            results |= {f"variable {number}": v for number, v in enumerate(draft.all_variables)}
        # Only now are the results read, so that one which a later call wrote over shows. So does an input.
        results["inputs kept"] = all(x.numpy().tobytes() == array.tobytes() for x, array in draft.inputs)
        return {name: np.asarray(result) for name, result in results.items()}


def make(seed):
    return GraphCase(seed)


def _weights(draft):
    """Each graph favours some families, so that their steps meet one another."""
    favour = {family.__name__: draft.one_of(0.3, 1, 1, 4) for family in graph_steps.FAMILIES}
    favour[graph_steps.control.__name__] *= 0.5
    favour[graph_steps.variables.__name__] = 5 * draft.traits.has_variables
    return {function: weight * favour[function.__module__] for function, (weight, _) in STEPS.items()}


def _variables(draft):
    """Gives those that are arguments, some of them twice, and those that are captured."""
    shape = draft.shape(draft.randint(0, 3), known=range(3))
    if draft.traits.is_large and draft.chance(0.5):
        shape = [2048, 33]  # The plugin reads the rows of so large a table in place.
    dtypes = [
        "float32",
        *draft.choices(["float32", "int32", "int64", "bool"], [9, 2, 1, 1], k=draft.randint(0, 2)),
    ]
    variables = [draft.variable(draft.array(dtype, shape)) for dtype in dtypes]
    count = draft.randint(0, len(variables))
    return variables[:count] + variables[: draft.randint(0, count)], variables[count:]


def _disturb(variable):
    """Updates a variable in place between two calls, behind the back of whatever remembers its buffer."""
    variable.assign_add(np.ones(variable.shape, "float32"))


def _build(draft):
    draft.grow(draft.randint(4, 10))
    for chance in (0.4, 0.25):
        if not (draft.chance(chance) and draft.take(graph_steps.gradients.differentiate)):
            break
        draft.grow(draft.randint(0, 2))
    # The others stay inside the graph, where they can be fused.
    outputs = draft.loose_ends() + [x for x in draft.values if x.op.inputs and draft.chance(0.2)]
    return {x.name: x for x in outputs}
