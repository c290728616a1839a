"""Gets our messages to the user: in a notebook, what C++ writes to stderr may never reach the cell."""

import atexit
import os
import sys

from wootz import _library

_holding = False


def warn(text: str) -> None:
    """Prints as the library does. `warnings.warn` would fail the user's import under `-W error`."""
    level = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "")
    if not (level.isdecimal() and int(level) >= 2):
        _write(f"Wootz: {text}\n")


def route_to_notebook() -> None:
    """In a notebook's kernel, sends the library's messages through Python's `sys.stderr` from now on."""
    global _holding
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    shell = get_shell() if get_shell else None
    if shell is None or not hasattr(shell, "kernel") or not _library.is_usable():
        return
    _library.hold_messages()
    _holding = True
    shell.events.register("post_execute", flush)
    atexit.register(flush)


def flush() -> None:
    if _holding and (text := _library.take_messages()):
        _write(text.rstrip("\n") + "\n")


def _write(text: str) -> None:
    if sys.stderr is not None:
        sys.stderr.write(text)
        sys.stderr.flush()
