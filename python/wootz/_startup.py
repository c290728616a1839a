"""What happens around the import of TensorFlow and Keras. Each step may be asked for many times."""

import functools
import importlib.metadata
import shlex
import sys

from wootz import _messages


@functools.cache
def before_tensorflow() -> None:
    _messages.route_to_notebook()
    # Said before the import, because with a recent TensorFlow that plugin makes the import fail.
    if any(importlib.metadata.distributions(name="tensorflow-metal")):
        _messages.warn(
            "tensorflow-metal is still installed, and takes the work away from us. Remove it with: "
            f"{shlex.quote(sys.executable)} -m pip uninstall tensorflow-metal"
        )


def after_import() -> None:
    if _start_plugin():
        _hook_tensorflow()
        if "keras" in sys.modules:
            _hook_keras()
        if "tf_keras" in sys.modules:
            _hook_tf_keras()
    _messages.flush()


def after_late_start() -> None:
    """Reaches the models, pipelines and settings that were made without us."""
    for name in ("device_list", "deferring"):
        if hooks := sys.modules.get(f"wootz._tensorflow.{name}"):
            hooks.catch_up()
    if steps := sys.modules.get("wootz._keras.steps"):
        steps.forget_stock_functions()


@functools.cache
def _start_plugin() -> bool:
    """Returns whether the plugin is on. If it is not, the user has been told why, once."""
    try:
        from wootz._tensorflow import plugin

        return plugin.start()
    except Exception as error:
        _messages.warn(f"could not start, so TensorFlow runs as it does without Wootz: {error}")
        return False


@functools.cache
def _hook_tensorflow() -> None:
    from wootz import _tensorflow

    _tensorflow.install()


@functools.cache
def _hook_keras() -> None:
    keras = sys.modules["keras"]
    # Keras 2 has no `keras.config`, and is served by the plugin alone.
    if hasattr(keras, "config") and keras.config.backend() == "tensorflow":
        from wootz import _keras

        _keras.install()


@functools.cache
def _hook_tf_keras() -> None:
    from wootz import _tf_keras

    _tf_keras.install()
