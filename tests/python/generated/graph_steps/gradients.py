"""Gradients of what the graph has so far. Taken twice, they are second gradients."""

import tensorflow as tf
from graph_draft import require, step


@step(weight=0)
def differentiate(draft):
    floats = [x for x in draft.values if x.dtype.is_floating]
    targets = [x for x in floats if x.op.inputs][-draft.randint(1, 3) :]
    require(targets)
    sources = [x for x in floats if not x.op.inputs or draft.chance(0.2)]
    sources = draft.sample(sources, min(len(sources), 4))
    slopes = tf.gradients(targets, sources, [draft.like(y) if draft.chance(0.7) else None for y in targets])
    results = []
    for source, slope in zip(sources, slopes, strict=True):
        if slope is not None:
            results.append(draft.pass_size(tf.convert_to_tensor(slope), source))
            results[-1].set_shape(source.shape)
    require(results)
    return results
