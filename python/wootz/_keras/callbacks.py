"""Spares the steps of a loop the cost of calling callbacks that do not listen to them."""

import functools
from collections.abc import Callable
from typing import Any

from keras.callbacks import Callback, CallbackList, ProgbarLogger
from tensorflow.python.framework.ops import EagerTensor

from wootz._patching import Function, Patch, wrap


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
            if all(type(callback) is ProgbarLogger for callback in listeners):
                # Waking a thread costs more than the progress bar does, and takes a core from the engine.
                dispatch_here(self, batch, _with_floats(logs))
            else:
                stock(self, batch, logs)

    return dispatch


def _with_floats(logs: Any) -> Any:
    """Turns the scalar tensors into floats, as Keras is about to do by a much longer way."""
    if type(logs) is not dict:
        return logs
    return {
        name: float(value) if type(value) is EagerTensor and _is_real_scalar(value) else value
        for name, value in logs.items()
    }


def _is_real_scalar(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating and not tensor._shape_tuple())
