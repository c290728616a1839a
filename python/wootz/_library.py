"""The private entry points of libwootz."""

import contextlib
import ctypes
import enum
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

_PACKAGE = Path(__file__).parent
_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"

LIBRARY_PATH = _PACKAGE / f"libwootz{_SUFFIX}"
PLUGIN_PATH = _PACKAGE.parent / "tensorflow-plugins" / f"libwootz_plugin{_SUFFIX}"


class PluginState(enum.Enum):
    NOT_LOADED = 0
    ON = 1
    STEPPED_ASIDE = 2


@functools.cache
def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARY_PATH))
    library.wootz_private_report.restype = ctypes.c_void_p
    library.wootz_private_take_messages.restype = ctypes.c_void_p
    library.wootz_private_gpu_name.restype = ctypes.c_void_p
    library.wootz_private_cpu_inventory.restype = ctypes.c_void_p
    library.wootz_private_gpu_inventory.restype = ctypes.c_void_p
    library.wootz_private_limit_gpu_memory.argtypes = [ctypes.c_int64]
    library.wootz_private_free.argtypes = [ctypes.c_void_p]
    library.wootz_private_offer_graph.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    return library


def _take_string(address: int | None) -> str:
    if address is None:
        return ""
    try:
        return ctypes.string_at(address).decode(errors="replace")
    finally:
        _load().wootz_private_free(address)


def is_usable() -> bool:
    try:
        _load()
    except OSError:
        return False
    return True


def plugin_state() -> PluginState:
    # The stub that TensorFlow loads has met the same failure, and has reported it.
    if not is_usable():
        return PluginState.STEPPED_ASIDE
    return PluginState(_load().wootz_private_plugin_state())


def suggest_threads(count: int) -> None:
    """Passes on TensorFlow's thread setting, which is 0 where the user has made none."""
    _load().wootz_private_suggest_threads(count)


def report_json() -> str:
    return _take_string(_load().wootz_private_report())


def cpu_inventory_json() -> str:
    return _take_string(_load().wootz_private_cpu_inventory())


def gpu_inventory_json() -> str:
    """Starts Vulkan."""
    return _take_string(_load().wootz_private_gpu_inventory())


def leave_to_tensorflow(op: str, reason: str) -> None:
    """Adds to the report something that the plugin will never see whole."""
    _load().wootz_private_leave_to_tensorflow(op.encode(), reason.encode())


@contextlib.contextmanager
def offering_graph(graph_def: bytes) -> Iterator[None]:
    """Has the plugin put this graph in place of the session's, if this thread has one optimized meanwhile."""
    _load().wootz_private_offer_graph(graph_def, len(graph_def))
    try:
        yield
    finally:
        _load().wootz_private_offer_graph(None, 0)


def hold_messages() -> None:
    """Has the library queue its messages for `take_messages`, and not print them."""
    _load().wootz_private_hold_messages(1)


def take_messages() -> str:
    return _take_string(_load().wootz_private_take_messages())


def gpu_name() -> str:
    """Returns "" if there is no GPU that the engine may use. The first call looks for it."""
    return _take_string(_load().wootz_private_gpu_name())


def gpu_is_possible() -> bool:
    return bool(_load().wootz_private_gpu_is_possible())


def hide_gpu(hidden: bool) -> None:
    _load().wootz_private_hide_gpu(int(hidden))


def gpu_memory() -> dict[str, int]:
    current, peak = ctypes.c_int64(), ctypes.c_int64()
    _load().wootz_private_gpu_memory(ctypes.byref(current), ctypes.byref(peak))
    return {"current": current.value, "peak": peak.value}


def reset_peak_gpu_memory() -> None:
    _load().wootz_private_reset_peak_gpu_memory()


def limit_gpu_memory(byte_count: int) -> None:
    _load().wootz_private_limit_gpu_memory(min(byte_count, sys.maxsize))


def note_determinism(enabled: bool) -> None:
    _load().wootz_private_note_determinism(int(enabled))


def pin_thread(pinned: bool) -> None:
    _load().wootz_private_pin_thread(int(pinned))


def count_pinned_call(change: int) -> None:
    _load().wootz_private_count_pinned_call(change)


def note_train_step(inside: bool) -> None:
    _load().wootz_private_note_train_step(int(inside))


def defer_outputs() -> None:
    """Lets a train step leave its variables' buffers unfilled, until `flush_outputs`."""
    _load().wootz_private_defer_outputs()


def flush_outputs() -> None:
    if not _load().wootz_private_flush_outputs():
        raise MemoryError("Wootz could not fetch the model's variables from the GPU")
