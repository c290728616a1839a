"""Makes sure that TensorFlow has loaded the plugin, and tells it what TensorFlow's C API does not."""

from typing import Any

from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context

from wootz import _library
from wootz._library import PluginState


def start() -> bool:
    """Returns whether the plugin is on."""
    if not _library.PLUGIN_PATH.exists():
        raise FileNotFoundError(f"{_library.PLUGIN_PATH} is missing; install Wootz again")
    if _library.plugin_state() is PluginState.NOT_LOADED:
        # TensorFlow was imported before we were installed, or does not search our folder. The public
        # way to load a plugin would also forget the user's settings for every device.
        pywrap_tf_session.TF_LoadPluggableDeviceLibrary(str(_library.PLUGIN_PATH))
    if _library.plugin_state() is not PluginState.ON:
        return False
    _follow_thread_setting()
    return True


def _follow_thread_setting() -> None:
    setting = context.Context.intra_op_parallelism_threads

    def set_threads(runtime: Any, count: int | None) -> None:
        setting.fset(runtime, count)
        _library.suggest_threads(int(count or 0))

    context.Context.intra_op_parallelism_threads = setting.setter(set_threads)
    if (runtime := context.context_safe()) is not None:
        _library.suggest_threads(int(runtime._intra_op_parallelism_threads or 0))
