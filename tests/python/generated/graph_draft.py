"""A graph in the making. Steps take their operands from it, and TensorFlow's shape checks reject misfits."""

import contextlib
import math
import random

import graph_inputs
import numpy as np
import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

FLOAT = ("float32",)
INTEGER = ("int32", "int64")
NUMBER = ("float32", "float32", "float32", *INTEGER)
ANY = (*NUMBER, "bool")
SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 16, 17, 33)
LARGE_SIZES = (1, 3, 8, 17, 32, 48, 64, 65, 100, 129, 256, 515)
# How TensorFlow refuses, while tracing, operands that do not fit and gradients that it lacks.
REFUSALS = (ValueError, TypeError, LookupError, NotImplementedError, tf.errors.InvalidArgumentError)

STEPS = {}


class MisfitError(ValueError):
    pass


def step(weight=1, resizes=False):
    """Registers a function of a Draft. One that `resizes` may give axes of a new unknown size."""

    def register(function):
        STEPS[function] = (weight, resizes)
        return function

    return register


def require(condition):
    if not condition:
        raise MisfitError


def shape_of(x):
    return x.shape.as_list()


class Draft(random.Random):
    """In a shape, None is the call's open size. Values where it may mean another size are *resized*."""

    def __init__(self, seed, traits, jitter):
        super().__init__(f"steps {seed}")
        self.traits, self.jitter, self._seed = traits, jitter, seed
        self.call = 0
        self.depth = 0
        self.values, self.variables, self.all_variables, self.inputs = [], [], [], []
        # The name and the ops of each step that was taken, and what is fed to each input.
        self.history, self.notes = [], {}
        self._used, self._resized, self._operands = set(), set(), []
        self._arrays = 0
        self._may_err = traits.has_mistake
        self._most = 40_000 if traits.is_large else 400
        self.graph = None
        # How likely each step is.
        self.weights = {}

    def chance(self, probability):
        return self.random() < probability

    def one_of(self, *choices):
        return self.choice(choices)

    def size(self, most=1000):
        if self.traits.has_empty_axes and self.chance(0.15):
            return 0
        return self.choice([s for s in (LARGE_SIZES if self.traits.is_large else SIZES) if s <= max(most, 1)])

    def shape(self, rank, known=()):
        sizes = []
        for _ in range(rank):
            sizes.append(self.size(self._most // max(math.prod(sizes), 1)))
        self.shuffle(sizes)
        free = [axis for axis in range(rank) if axis not in known and axis - rank not in known]
        if free and self.traits.has_open_sizes and self.chance(0.8):
            sizes[self.one_of(free[0], self.choice(free))] = None
        return sizes

    def axis(self, x, extra=0):
        rank = x.shape.rank + extra
        return self.randrange(-rank, rank)

    def axes(self, x):
        rank = x.shape.rank
        return [axis - self.one_of(0, rank) for axis in self.sample(range(rank), self.randint(0, rank))]

    def index_type(self):
        return self.one_of("int32", "int32", "int64")

    def indices(self, values):
        return tf.constant(np.array(values, self.index_type()))

    # New operands.

    def _generator(self):
        self._arrays += 1
        number = self._arrays
        return lambda: np.random.default_rng([self._seed, number, self.call])

    def array(self, dtype, shape):
        return self.jitter(graph_inputs.numbers(self._generator()(), self.traits.numbers, dtype, shape))

    def _errs(self):
        errs = self._may_err and self.chance(0.35)
        self._may_err &= not errs
        return errs

    def _feed(self, dtype, declared, make, note):
        def value():
            array = self.jitter(make())
            self.inputs.append((tf.constant(array), array))
            return self.inputs[-1][0]

        x = self.graph.capture_call_time_value(value, tf.TensorSpec(declared, dtype))
        self.notes[x.name] = note
        return x

    def _sized(self, shape):
        return [self.traits.open_sizes[self.call] if size is None else size for size in shape]

    def input(self, dtype, shape):
        generator, declared, bad_shape = self._generator(), list(shape), list(shape)
        if shape and self._errs():
            axis = self.randrange(len(shape))
            declared[axis], bad_shape[axis] = None, self.one_of(0, 1, (shape[axis] or 9) + 1)

        def make():
            sizes = self._sized(bad_shape if self.call == graph_inputs.BAD_CALL else shape)
            return graph_inputs.numbers(generator(), self.traits.numbers, dtype, sizes)

        x = self._feed(dtype, declared, make, f"{shape}, once {bad_shape}" if bad_shape != shape else "")
        if declared != list(shape):
            self._resized.add(x.ref())
        return x

    def variable(self, value):
        # tf.Variable would have the function traced a second time.
        with tf.init_scope():
            self.all_variables.append(ResourceVariable(value))
        return self.all_variables[-1]

    def fresh(self, dtype, shape):
        """An input or, where the shape allows, a constant or the read of a variable."""
        kind = (
            "input"
            if None in shape
            else self.choices(["input", "constant", "neutral", "read"], [12, 3, 1, 1])[0]
        )
        if kind == "input":
            x = self.input(dtype, list(shape))
        elif kind == "neutral":
            x = tf.constant(np.full(shape, self.one_of(0, 1, 1, -1, 2, 0.5), dtype))
        elif kind == "constant":
            x = tf.constant(self.array(dtype, shape))
        else:
            x = self.variable(self.array(dtype, shape)).read_value()
        self.values.insert(0, x)
        return self.use(x)

    def ids(self, limit, shape, dtype=None):
        """Integers in [0, limit), but for the mistake. `limit` may be the open size."""
        dtype, generator, errs = dtype or self.index_type(), self._generator(), self._errs()

        def make():
            is_bad = errs and self.call == graph_inputs.BAD_CALL
            return graph_inputs.ids(generator(), dtype, self._sized(shape), *self._sized([limit]), is_bad)

        if limit is not None and None not in shape and not errs and self.chance(0.25):
            return tf.constant(make())
        return self._feed(dtype, shape, make, f"ids below {limit}{', once not' if errs else ''}")

    # Operands that the graph already has.

    def use(self, x):
        self._used.add(x.ref())
        self._operands.append(x)
        return x

    def is_resized(self, x):
        return x.ref() in self._resized

    def pick(self, dtypes=ANY, ranks=range(7), known=(), regular=False):
        """A value, most often a late one, with sizes for the axes in `known`."""
        fitting = [
            x
            for x in self.values
            if x.dtype.name in dtypes
            and x.shape.rank in ranks
            and all(x.shape[axis] is not None for axis in known)
            and not (regular and self.is_resized(x))
        ]
        if fitting and self.chance(0.93):
            return self.use(fitting[-1 - min(int(self.expovariate(0.8)), len(fitting) - 1)])
        rank = self.choices(ranks, [(2, 3, 6, 6, 4, 1, 1)[rank] for rank in ranks])[0]
        return self.fresh(self.choice(dtypes), self.shape(rank, known))

    def shaped(self, dtype, shape):
        fitting = [
            x for x in self.values if x.dtype == dtype and shape_of(x) == shape and not self.is_resized(x)
        ]
        return self.use(self.choice(fitting)) if fitting and self.chance(0.6) else self.fresh(dtype, shape)

    def like(self, x, dtype=None):
        dtype = dtype or x.dtype.name
        if not self.is_resized(x):
            return self.shaped(dtype, shape_of(x))
        return tf.broadcast_to(self.shaped(dtype, [1 if s is None else s for s in x.shape]), tf.shape(x))

    def broadcasting(self, x, dtype=None):
        """A value whose shape broadcasts with that of x."""
        shape = [1 if size is None and self.is_resized(x) else size for size in x.shape]
        if self.chance(0.6):
            shape = [self.one_of(size, self.size(5) if size == 1 else 1) for size in shape]
            shape = shape[self.randint(0, len(shape)) :] if self.chance(0.7) else [self.size(3), *shape]
        return self.shaped(dtype or x.dtype.name, shape)

    def fitted(self, x, model):
        """Makes of any value one with the type and the shape of `model`."""
        x = tf.cast(
            tf.clip_by_value(x, -99, 99) if x.dtype.is_floating and model.dtype.is_integer else x, model.dtype
        )
        if x.shape.is_fully_defined() and x.shape == model.shape:
            return x
        if model.dtype != tf.bool and self.chance(0.5):
            return tf.broadcast_to(tf.reduce_sum(x), tf.shape(model))
        flat = tf.concat([tf.reshape(x, [-1]), tf.zeros([1], x.dtype)], 0)
        result = tf.reshape(tf.gather(flat, tf.range(tf.size(model)) % tf.size(flat)), tf.shape(model))
        result.set_shape(model.shape)
        return result

    # Growing.

    def take(self, function):
        """Tries one step, and tells whether it fitted."""
        graph, outer, self._operands = tf.compat.v1.get_default_graph(), self._operands, []
        first, used = graph.num_operations(), set(self._used)
        try:
            results = [x for x in tf.nest.flatten(function(self)) if x is not None]
            require(all(x.shape.rank is not None and x.shape.rank < 7 for x in results))
            require(all(math.prod(size or 5 for size in x.shape) <= 8 * self._most for x in results))
        except REFUSALS:
            self._used = used
            return False
        finally:
            operands, self._operands = self._operands, outer
        if STEPS[function][1] or any(map(self.is_resized, operands)):
            self._resized.update(x.ref() for x in results if not x.shape.is_fully_defined())
        self.values += results
        self._used.difference_update(x.ref() for x in results)
        self.history.append((function.__name__, self.depth, graph, first, graph.num_operations()))
        return True

    def grow(self, count):
        functions, chances = list(self.weights), list(self.weights.values())
        while count > 0:
            count -= self.take(self.choices(functions, chances)[0])

    def loose_ends(self):
        return [x for x in self.values if x.ref() not in self._used]

    def pass_size(self, inner, outer):
        """Says that a value in a loop has the sizes of one outside."""
        if self.is_resized(outer):
            self._resized.add(inner.ref())
        return inner

    @contextlib.contextmanager
    def inside(self, *values):
        """What is made within a body is not seen after it."""
        outer, self.values = self.values, [*self.values, *values]
        self.depth += 1
        try:
            yield
        finally:
            self.values = outer
            self.depth -= 1
