"""The hooks into tf-keras, which is Keras 2."""

from wootz import _patching

_GROUPS = {
    "training": "fit, evaluate and predict",
    "recurrent": "the recurrent layers",
    "optimizers": "eager updates",
}


def install() -> None:
    _patching.install(__name__, _GROUPS)
