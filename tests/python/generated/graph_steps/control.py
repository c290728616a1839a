"""Loops, lists and branches, whose bodies are made of other steps."""

import tensorflow as tf
from graph_draft import FLOAT, NUMBER, require, shape_of, step

from graph_steps.networks import weights


def body(draft, given, models):
    """Takes a few steps from the values `given`, and folds all that they make into values like `models`."""
    with draft.inside(*given):
        before = {x.ref() for x in draft.values}
        draft.grow(draft.randint(1, 3))
        ends = [x for x in draft.loose_ends() if x.ref() not in before]
        results = list(models)
        for number, end in enumerate(ends[-3:]):
            old = results[number % len(results)]
            new = draft.fitted(end, old)
            if old.dtype != tf.bool and (number >= len(results) or draft.chance(0.6)):
                new = old + tf.tanh(new) if old.dtype.is_floating else old - new
            results[number % len(results)] = (
                tf.ensure_shape(new, old.shape) if new.shape != old.shape else new
            )
        return results


def states(draft):
    require(draft.depth < 2)
    return [
        draft.pick(draft.one_of(FLOAT, NUMBER, ["bool"]) if n else FLOAT) for n in range(draft.randint(1, 3))
    ]


def inner(draft, values, outer):
    return [draft.pass_size(*pair) for pair in zip(values, outer, strict=True)]


def sequence(draft):
    require(draft.depth < 2)
    x = draft.pick(NUMBER, range(1, 5), regular=True)
    require((x.shape[0] or 0) <= 17)
    return x


def length(x):
    return tf.shape(x)[0]


@step(2, resizes=True)
def loop(draft):
    first, x = states(draft), sequence(draft)
    start, stride, is_swapping = draft.one_of(0, 0, 1), draft.one_of(1, 1, 2), draft.chance(0.2)
    is_decided_by_data = draft.chance(0.15)

    def goes_on(t, state, *_):
        return (t < length(x)) & (tf.reduce_sum(state) < 3) if is_decided_by_data else t < length(x)

    def advance(t, *values):
        values = inner(draft, values, first)
        row = draft.one_of(lambda: x[t], lambda: x[-1 - t], lambda: tf.gather(x, t), lambda: x[t : t + 2])()
        results = body(
            draft,
            [t, *values, draft.pass_size(row, x) if row.shape.rank < x.shape.rank else tf.reduce_sum(row, 0)],
            values,
        )
        if is_swapping:
            results[-1] = draft.fitted(values[0], values[-1])
        return t + stride, *results

    return tf.while_loop(goes_on, advance, (start, *first), maximum_iterations=draft.one_of(None, None, 3))[
        1:
    ]


@step(2, resizes=True)
def fill_list(draft):
    x, state = sequence(draft), draft.pick(FLOAT, regular=True)
    grows, is_backward, lag = draft.chance(0.3), draft.chance(0.3), draft.one_of(0, 0, 1, 2)
    rows = tf.TensorArray(x.dtype, length(x), element_shape=x.shape[1:]).unstack(x)
    written = tf.TensorArray(
        state.dtype, 0 if grows else length(x), grows, clear_after_read=False, element_shape=state.shape
    )

    def advance(t, state, written):
        [state] = body(draft, [state, rows.read(t)], [state])
        at = length(x) - 1 - t if is_backward and not grows else t
        written = written.write(at, state)
        if lag and not is_backward:
            state += written.read(tf.maximum(t - lag, 0))
        return t + 1, state, written

    _, last, written = tf.while_loop(lambda t, *_: t < length(x), advance, (0, state, written))
    return [last, written.stack()]


@step(2, resizes=True)
def map_or_scan(draft):
    x, is_backward = sequence(draft), draft.chance(0.3)
    if draft.chance(0.4):
        return tf.map_fn(lambda row: body(draft, [row], [row])[0], x)
    first = draft.pick(NUMBER, regular=True)

    def advance(state, row):
        return body(draft, [row, state], [state])[0]

    if draft.chance(0.7):
        return tf.scan(advance, x, first, reverse=is_backward)
    return (tf.foldr if is_backward else tf.foldl)(advance, x, first)


@step(2, resizes=True)
def recur(draft):
    """The shape of loop from which the engine hoists and sinks products, and whose rows it splits."""
    require(draft.depth == 0)
    x, units = draft.pick(FLOAT, [3], known=[-1], regular=True), draft.size(65)
    require((x.shape[0] or 0) <= 17)
    w, u = weights(draft, [x.shape[2], units], x.shape[2]), weights(draft, [units, units], 99)
    flags = draft.shaped("bool", [*shape_of(x)[:2], 1])
    after = draft.one_of(
        lambda new, old, keep: new,
        lambda new, old, keep: tf.where(keep, new, old),
        lambda new, old, keep: new - tf.reduce_mean(new, 0),
        lambda new, old, keep: old + new * tf.nn.softmax(old),
    )

    def advance(state, rows):
        return after(tf.tanh(rows[0] @ w + state @ u), state, rows[1])

    return tf.scan(
        advance, (x, flags), draft.shaped("float32", [x.shape[1], units]), reverse=draft.chance(0.3)
    )


@step(resizes=True)
def use_list(draft):
    x = draft.pick(ranks=range(1, 5), known=[0], regular=True)
    require(x.shape[0])
    rows = tf.TensorArray(x.dtype, x.shape[0], clear_after_read=False).unstack(x)
    old = rows.read(draft.randrange(x.shape[0]))
    changed = rows.write(draft.randrange(x.shape[0]), draft.shaped(x.dtype.name, shape_of(x)[1:]))
    return [old, changed.size(), changed.stack()]


@step(3, resizes=True)
def branch(draft):
    values = states(draft)
    counters = [x for x in draft.values if x.dtype == tf.int32 and x.shape.rank == 0]
    number = draft.one_of(
        lambda: tf.size(draft.pick()),
        lambda: draft.choice(counters),
        lambda: draft.input("int32", []),
    )()
    ways = [
        lambda: body(draft, values, values),
        draft.one_of(lambda: values, lambda: body(draft, [], values)),
    ]
    if draft.chance(0.15):
        return tf.switch_case(number % 3, [*ways, lambda: values])
    return tf.cond(tf.equal(number % 2, draft.randrange(2)), *ways)


@step(resizes=True)
def call(draft):
    values = states(draft)

    @tf.function(autograph=False, experimental_attributes={"_noinline": draft.chance(0.3)})
    def function(*arguments):
        arguments = inner(draft, arguments, values)
        return body(draft, arguments, arguments)

    return function(*values)
