"""Reads and writes of the graph's variables, in any order. Several names may stand for one variable."""

import inspect

import numpy as np
import tensorflow as tf
from graph_draft import require, shape_of, step

SETTINGS = {"alpha": 0.1, "lr": 0.1, "lr_power": -0.5, "epsilon": 0.01, "momentum": 0.7, "rho": 0.9}
SETTINGS |= {"beta1": 0.8, "beta1_power": 0.6, "beta2": 0.9, "beta2_power": 0.7}
SETTINGS |= {"l1": 0.3, "l2": 0.2, "l2_shrinkage": 0.1}
UPDATES = """Adam AdamWithAmsgrad AdaMax Adadelta Adagrad AdagradV2 RMSProp CenteredRMSProp Ftrl FtrlV2
GradientDescent Momentum KerasMomentum ProximalAdagrad"""


def variable(draft):
    require(draft.variables)
    return draft.choice(draft.variables)


def value_for(draft, target):
    if draft.chance(0.5):
        return draft.shaped(target.dtype.name, shape_of(target))
    return draft.fitted(draft.pick(), tf.zeros(target.shape, target.dtype))


@step(4)
def read(draft):
    return variable(draft).read_value()


@step(5)
def write(draft):
    v = variable(draft)
    value = value_for(draft, v)
    before = v.read_value() if draft.chance(0.4) else None
    after = (v.assign if v.dtype == tf.bool else draft.one_of(v.assign, v.assign_add, v.assign_sub))(value)
    return [before, tf.convert_to_tensor(after) if draft.chance(0.4) else None]


@step(2)
def copy_or_swap(draft):
    v, w = variable(draft), variable(draft)
    require(v.dtype == w.dtype and v.shape == w.shape)
    old = v.read_value()
    v.assign(w)
    if draft.chance(0.5):
        w.assign(old)
    return old


@step()
def pass_twice(draft):
    @tf.function(autograph=False)
    def function(first, second):
        before = second * 2
        first.assign_add(before + 1)
        return second - before

    v = variable(draft)
    require(v.dtype != tf.bool)
    return function(v, v)


@step(2)
def look_up(draft):
    v = variable(draft)
    return v.sparse_read(draft.ids(v.shape[0], [draft.size(9)]))


@step(3)
def scatter(draft):
    v, count = variable(draft), draft.size(5)
    require(v.dtype != tf.bool)
    ids, rows = draft.ids(v.shape[0], [count]), draft.shaped(v.dtype.name, [count, *shape_of(v)[1:]])
    if draft.chance(0.3):
        v.assign(v * 2)
    draft.one_of(
        lambda: draft.one_of(v.scatter_add, v.scatter_sub, v.scatter_max)(tf.IndexedSlices(rows, ids)),
        lambda: v.scatter_update(tf.IndexedSlices(rows[:1], ids[:1])),
        lambda: v.scatter_nd_add(ids[:, None], rows),
        lambda: v[-1].assign(rows[0]),
    )()


@step(2)
def sparse_moment(draft):
    """As in tf-keras's Adam, which the plugin respells."""
    v, count = variable(draft), draft.size(9)
    require(v.dtype.is_floating)
    unique, positions = tf.unique(draft.ids(v.shape[0], [count]))
    rows = draft.shaped("float32", [count, *shape_of(v)[1:]])
    summed = tf.math.unsorted_segment_sum(rows, positions, tf.shape(unique)[0])
    v.assign(v * 0.9)
    v.scatter_add(tf.IndexedSlices(draft.one_of(summed, summed * summed, summed + 1) * 0.1, unique))


@step(3)
def optimize(draft):
    v = variable(draft)
    require(v.dtype.is_floating)
    op = getattr(tf.raw_ops, f"ResourceApply{draft.choice(UPDATES.split())}")
    slope, given = value_for(draft, v), {}
    for name, parameter in inspect.signature(op.__wrapped__).parameters.items():
        if name in SETTINGS:
            given[name] = SETTINGS[name]
        elif name in ("grad", "delta"):
            given[name] = slope
        elif name == "var":
            given[name] = v.handle
        elif parameter.default is parameter.empty:
            given[name] = draft.variable(np.full(v.shape, 0.25 if name == "mg" else 1.5, "float32")).handle
        elif name != "name":
            given[name] = draft.chance(0.5)
    op(**given)
