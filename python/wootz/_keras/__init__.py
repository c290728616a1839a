"""The hooks into Keras 3 on TensorFlow."""

from wootz import _patching

_GROUPS = {
    "training": "fit, evaluate and predict",
    "recurrent": "the recurrent layers",
    "optimizers": "eager updates",
    "convolution": "grouped convolutions",
}


def install() -> None:
    _patching.install(__name__, _GROUPS)
