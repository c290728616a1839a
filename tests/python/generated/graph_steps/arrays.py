"""Ops that make, rearrange or pick from arrays."""

import math

import tensorflow as tf
from graph_draft import ANY, INTEGER, NUMBER, require, shape_of, step

raw = tf.raw_ops
RANKED = range(1, 7)


def size_of(x, axis):
    return tf.shape(x)[axis] if x.shape[axis] is None else x.shape[axis]


@step(3)
def transpose(draft):
    x = draft.pick()
    return tf.transpose(x, draft.indices(draft.sample(range(x.shape.rank), x.shape.rank)))


@step(3, resizes=True)
def reshape(draft):
    x = draft.pick()
    factors = []
    for axis, size in enumerate(x.shape):
        divisor = draft.choice([d for d in (1, 2, 3, 4) if (size or 1) % d == 0])
        factors += [size_of(x, axis)] if divisor == 1 else [divisor, size // divisor]
    if draft.chance(0.3):
        draft.shuffle(factors)
    sizes = [1] * draft.chance(0.2)
    for factor in factors:
        sizes += [sizes.pop() * factor] if sizes and draft.chance(0.4) else [factor]
    if sizes and draft.chance(0.5):
        sizes[draft.randrange(len(sizes))] = -1
    return tf.reshape(x, sizes)


@step(2)
def change_rank(draft):
    x = draft.pick()
    ones = [axis - draft.one_of(0, x.shape.rank) for axis, size in enumerate(x.shape) if size == 1]
    if ones and draft.chance(0.6):
        return tf.squeeze(x, draft.sample(ones, draft.randint(0, len(ones))))
    return tf.expand_dims(x, draft.indices(draft.axis(x, 1)))


@step()
def reverse(draft):
    x = draft.pick()
    return tf.reverse(x, draft.indices(draft.axes(x)))


@step(2, resizes=True)
def repeat(draft):
    x = draft.pick()
    if draft.chance(0.5):
        return tf.tile(x, draft.indices([draft.one_of(1, 1, 2, draft.size(3)) for _ in x.shape]))
    return tf.broadcast_to(x, tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(draft.broadcasting(x))))


@step(3, resizes=True)
def concatenate(draft):
    x = draft.pick(ranks=RANKED, regular=True)
    axis, parts = draft.axis(x), [x]
    for _ in range(draft.randint(1, 3)):
        shape = shape_of(x)
        shape[axis] = draft.one_of(shape[axis], draft.size(9))
        parts.append(draft.shaped(x.dtype.name, shape))
    draft.shuffle(parts)
    return tf.concat(parts, axis)


@step()
def stack(draft):
    x = draft.pick()
    return tf.stack([x, *(draft.like(x) for _ in range(draft.randint(0, 3)))], draft.axis(x, 1))


@step(2)
def split(draft):
    x = draft.pick(ranks=RANKED)
    axis = draft.axis(x)
    size = x.shape[axis]
    require(size is not None)
    if 0 < size <= 4 and draft.chance(0.5):
        return tf.unstack(x, axis=axis)
    if draft.chance(0.5):
        return tf.split(x, draft.choice([parts for parts in (1, 2, 3, 4) if size % parts == 0]), axis)
    first = draft.randint(0, size)
    return tf.split(x, draft.sample([first, -1, draft.randint(0, size - first)], 3), axis)


@step(2, resizes=True)
def pad(draft):
    x = draft.pick(ranks=range(1, 6))
    mode = draft.one_of("CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC")
    most = [3 if mode == "CONSTANT" else min(3, (size or 1) - (mode == "REFLECT")) for size in x.shape]
    paddings = draft.indices([[draft.one_of(0, draft.randint(0, m)) for _ in "ab"] for m in most])
    if mode == "CONSTANT" and draft.chance(0.5):
        return tf.pad(x, paddings, constant_values=draft.shaped(x.dtype.name, []))
    return tf.pad(x, paddings, mode)


@step(4, resizes=True)
def strided_slice(draft):
    x = draft.pick(ranks=RANKED)

    def entry(size):
        if size and draft.chance(0.2):
            return draft.randrange(-size, size)
        reach = (size or 4) + 1
        for _ in range(3):  # Empty slices would otherwise be too many.
            ends = [draft.one_of(None, draft.randint(-reach, reach)) for _ in "ab"]
            part = slice(*ends, draft.one_of(1, 1, 1, -1, -1, 2, -2, 3))
            if range(size or 4)[part]:
                break
        return part

    entries = [entry(size) for size in x.shape]
    if draft.chance(0.4):
        first = draft.randint(0, len(entries))
        entries[first : draft.randint(first, len(entries))] = [...]
    if draft.chance(0.2):
        entries.insert(draft.randint(0, len(entries)), None)
    return x[tuple(entries)]


@step()
def block(draft):
    x = draft.pick(ranks=RANKED)
    begins = [draft.randrange(size) if size else 0 for size in x.shape]
    sizes = [
        draft.one_of(-1, draft.randint(1, s - b)) if s else -1 for s, b in zip(x.shape, begins, strict=True)
    ]
    return tf.slice(x, begins, sizes)


@step(3)
def gather(draft):
    x = draft.pick(ranks=RANKED, regular=True)
    axis = draft.randrange(x.shape.rank)
    batch = draft.one_of(0, 0, draft.randint(0, axis))
    if batch == 0 and draft.chance(0.3):
        ids = draft.pick(INTEGER, range(3))
        ids %= tf.cast(size_of(x, axis), ids.dtype)
    else:
        ids = draft.ids(
            x.shape[axis], shape_of(x)[:batch] + [draft.size(9) for _ in range(draft.randint(0, 2))]
        )
    return raw.GatherV2(params=x, indices=ids, axis=axis - draft.one_of(0, x.shape.rank), batch_dims=batch)


def coordinates(draft, limits, leading):
    dtype = draft.index_type()
    return tf.stack([draft.ids(limit, leading, dtype) for limit in limits], -1)


@step()
def gather_at(draft):
    x = draft.pick(ranks=RANKED, regular=True)
    leading = [draft.size(9) for _ in range(draft.randint(0, 2))]
    return tf.gather_nd(x, coordinates(draft, shape_of(x)[: draft.randint(1, 3)], leading))


@step()
def scatter_at(draft):
    x = draft.pick(NUMBER, RANKED, regular=True)
    leading, limits = draft.randint(1, x.shape.rank), [draft.size(5) for _ in range(draft.randint(1, 2))]
    at = coordinates(draft, limits, shape_of(x)[:leading])
    sizes = [*limits, *(size_of(x, axis) for axis in range(leading, x.shape.rank))]
    return tf.scatter_nd(at, x, tf.cast(tf.stack(sizes), at.dtype))


@step()
def one_hot(draft):
    ids, dtype = draft.pick(INTEGER), draft.choice(ANY)
    on, off = draft.shaped(dtype, []), draft.shaped(dtype, [])
    return tf.one_hot(ids, draft.size(9), on, off, draft.randint(-1, ids.shape.rank))


@step(2)
def diagonals(draft):
    x = draft.pick(ranks=range(2, 6), known=(-1, -2), regular=True)
    *batch, rows, columns = shape_of(x)
    return draft.one_of(
        lambda: tf.linalg.band_part(x, draft.randint(-1, rows), draft.randint(-1, columns)),
        lambda: tf.linalg.diag(x),
        lambda: tf.linalg.diag_part(x, k=draft.one_of(0, 0, 0, 1)),
        lambda: tf.linalg.set_diag(x, draft.shaped(x.dtype.name, [*batch, min(rows, columns)])),
    )()


@step(2, resizes=True)
def from_shape(draft):
    x, dtype = draft.pick(), draft.index_type()
    return draft.one_of(
        lambda: raw.Shape(input=x, out_type=dtype),
        lambda: tf.shape_n([x, draft.pick()], dtype),
        lambda: raw.Size(input=x, out_type=dtype) + tf.cast(raw.Rank(input=x), dtype),
        lambda: tf.fill(tf.shape(x), draft.shaped(draft.choice(ANY), [])),
        lambda: tf.range(tf.shape(x, dtype)[draft.axis(x)], -2, -draft.randint(1, 3)),
        lambda: tf.range(0.5, tf.cast(tf.shape(x)[draft.axis(x)] + 1, "float32"), 0.75),
    )()


@step()
def stitch(draft):
    x = draft.pick(NUMBER, RANKED, known=[0], regular=True)
    y = draft.shaped(x.dtype.name, [draft.size(5), *shape_of(x)[1:]])
    order = draft.sample(range(x.shape[0] + y.shape[0]), x.shape[0] + y.shape[0])
    ids = [tf.constant(part, "int32") for part in (order[: x.shape[0]], order[x.shape[0] :])]
    return tf.dynamic_stitch(ids, [x, y])


@step(resizes=True)
def sized_by_data(draft):
    x = draft.pick(NUMBER, RANKED, regular=True)
    require(math.prod(size or 9 for size in x.shape) < 1000)
    return tf.boolean_mask(x, draft.shaped("bool", shape_of(x)[:1]))
