"""Lets a run reach a point at which it can be saved, before a signal ends it."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Turns the first Ctrl-C or request to terminate into a flag. The second has its usual effect."""
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number, handler in usual.items() if is_main and signal.getsignal(number) == handler]
    received: list[int] = []

    def restore() -> None:
        for number in taken:
            signal.signal(number, usual[number])

    def note(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number in taken:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    finally:
        restore()
        if received == [signal.SIGTERM]:
            signal.raise_signal(signal.SIGTERM)
    if received:
        raise KeyboardInterrupt
