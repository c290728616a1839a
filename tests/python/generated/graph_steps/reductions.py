"""Reductions, running totals and rankings."""

import tensorflow as tf
from graph_draft import FLOAT, NUMBER, require, shape_of, step

RANKED = range(1, 7)


@step(7)
def reduce(draft):
    x = draft.pick()
    reductions = [tf.reduce_sum, tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod]
    reduce = draft.choice([tf.reduce_all, tf.reduce_any] if x.dtype == tf.bool else reductions)
    return reduce(x, draft.indices(draft.axes(x)) if draft.chance(0.9) else None, draft.chance(0.4))


@step()
def penalty(draft):
    return draft.one_of(tf.nn.l2_loss, tf.reduce_logsumexp, tf.norm)(draft.pick(FLOAT))


@step(2)
def locate(draft):
    x = draft.pick(NUMBER, RANKED)
    return draft.one_of(tf.argmax, tf.argmin)(x, draft.axis(x), draft.index_type())


@step(2)
def accumulate(draft):
    x = draft.pick(NUMBER, RANKED)
    return draft.one_of(tf.cumsum, tf.math.cumprod)(x, draft.axis(x), draft.chance(0.5), draft.chance(0.5))


@step()
def top(draft):
    x = draft.pick(NUMBER, RANKED, known=[-1])
    require(x.shape[-1])
    return list(tf.math.top_k(x, draft.one_of(1, x.shape[-1], draft.randint(1, x.shape[-1]))))


@step()
def in_top(draft):
    x = draft.pick(FLOAT, [2], regular=True)
    return tf.math.in_top_k(draft.ids(x.shape[1], shape_of(x)[:1]), x, draft.randint(0, 3))


@step(2)
def sum_segments(draft):
    x, count = draft.pick(NUMBER, RANKED, regular=True), draft.size(17)
    ids = draft.ids(count + 1, shape_of(x)[: draft.randint(1, x.shape.rank)]) - 1
    return tf.math.unsorted_segment_sum(x, ids, count)
