"""Spares the steps of a loop the cost of calling callbacks that do not listen to them."""

import functools
from collections.abc import Callable
from typing import Any

from keras.callbacks import Callback, CallbackList, ProgbarLogger

from wootz._keras.patching import Function, Patch, wrap


def patches(applies: Callable[[], bool]) -> list[Patch]:
    events = [f"on_{kind}_batch_{edge}" for kind in ("train", "test", "predict") for edge in ("begin", "end")]
    return [
        wrap(CallbackList, event, "self batch logs", functools.partial(_wrap_event, event, applies))
        for event in events
    ]


def _wrap_event(event: str, applies: Callable[[], bool], stock: Function) -> Function:
    # By default, a callback passes a training step on to the method of the older name.
    names = {event, event.replace("on_train_", "on_")}
    defaults = [(name, getattr(Callback, name)) for name in names]
    # Where Keras has this method, it calls it from a pool of threads if no callback objects.
    dispatch_here = getattr(CallbackList, f"_{event}", stock)

    def listens(callback: Any) -> bool:
        for name, default in defaults:
            if getattr(getattr(callback, name, None), "__func__", None) is not default:
                return True
        return False

    def dispatch(self: Any, batch: int, logs: Any = None) -> None:
        if type(self) is not CallbackList or not applies():
            stock(self, batch, logs)
        elif listeners := [callback for callback in self.callbacks if listens(callback)]:
            # Waking a thread costs more than the progress bar does, and takes a core from the engine.
            only_progress = all(type(callback) is ProgbarLogger for callback in listeners)
            (dispatch_here if only_progress else stock)(self, batch, logs)

    return dispatch
