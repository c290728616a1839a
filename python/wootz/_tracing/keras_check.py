"""Compares a traced model with Keras, where more than the batch is open.

Keras itself runs a model on known sizes, so a layer's code for unknown ones may be wrong and never have run.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from wootz import _native
from wootz._tracing.errors import RefusedError

_BATCH, _OPEN_SIZE = 2, 32
# Far more than rounding: this looks for other arithmetic.
_TOLERANCE = 1e-2


def is_needed(specs: Any) -> bool:
    return any(None in spec.shape.as_list()[1:] for spec in tf.nest.flatten(specs))


def compare(model: Any, specs: Any, traced: _native.Model) -> None:
    inputs = tf.nest.map_structure(_made_up, specs)
    try:
        expected = [each.numpy() for each in tf.nest.flatten(model(inputs, training=False))]
    except Exception:
        return  # The model does not take these sizes or numbers.
    ports = zip(tf.nest.flatten(inputs), traced.infos(_native.Role.inputs), strict=True)
    actual = traced.predict([np.asarray(each, port.dtype.name) for each, port in ports])
    for ours, theirs, port in zip(actual, expected, traced.infos(_native.Role.outputs), strict=True):
        if ours.shape != theirs.shape or (ours.dtype.kind == "f" and _differ(ours, theirs)):
            raise RefusedError(
                f"traced with its sizes open, it gives another '{port.name}' than it does in Keras, so a "
                "layer needs to know them. Give its inputs fixed sizes, or have that layer use tf.shape"
            )


def _made_up(spec: Any) -> Any:
    sizes = [size or (_OPEN_SIZE if axis else _BATCH) for axis, size in enumerate(spec.shape.as_list())]
    numbers = np.random.default_rng(0).random(sizes) if spec.dtype.is_floating else np.ones(sizes)
    return tf.constant(np.asarray(numbers, spec.dtype.as_numpy_dtype))


def _differ(ours: Any, theirs: Any) -> bool:
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    return not np.allclose(ours, theirs, rtol=0, atol=_TOLERANCE * scale, equal_nan=True)
