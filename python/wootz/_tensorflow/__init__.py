"""The hooks into TensorFlow itself, and what the hooks into both Kerases share."""

from wootz import _patching

_GROUPS = {
    "device_list": "the lists of devices",
    "device_scopes": "device scopes",
    "deferring": "tf.data's functions",
    "eager_ops": "heavy eager ops",
}


def install() -> None:
    _patching.install(__name__, _GROUPS)
