"""Gives a script's `tf.device` scopes their meaning: "/CPU:0" pins the CPU, and "/GPU:0" lifts that.

To TensorFlow all is on the CPU, so the plugin sees no trace of either. A graph gets no mark, which would be
saved with it: the scope is noted here, and the plugin is told for the length of each call.
"""

import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction
from tensorflow.python.framework import ops

from wootz import _library
from wootz._patching import Function, Patch, wrap, wrap_any
from wootz._tensorflow import gpu
from wootz._tensorflow.functions import family_of

# The graphs that have ops from inside a scope for the CPU.
_pinned_graphs: "weakref.WeakSet[Any]" = weakref.WeakSet()
# For each traced graph that has been called, whether it or one inside it is among those.
_verdicts: "weakref.WeakKeyDictionary[Any, bool]" = weakref.WeakKeyDictionary()
_patches_for_calls: list[Patch] = []


class _Thread(threading.local):
    is_pinned = False


_thread = _Thread()


def patches() -> list[Patch]:
    def session_patch(owner: type, name: str, graph_of: Function) -> Patch:
        return wrap_any(owner, name, functools.partial(_wrap_session_call, graph_of))

    # Each call would pay for these, so they wait for the first pin.
    _patches_for_calls[:] = [
        wrap(AtomicFunction, "call_flat", "self args", _wrap_function_call),
        session_patch(BaseSession, "_do_call", lambda session: session.graph),
        session_patch(BaseSession._Callable, "__call__", lambda function: function._session.graph),
    ]
    # `tf.device` calls this function, and `tf.compat.v1.device` is it.
    patch = wrap(ops, "device", "device_name_or_function", _wrap_device)
    aliases = [
        module
        for name, module in list(sys.modules.items())
        if name.startswith("tensorflow.")
        and name.endswith(".v1")
        and vars(module).get("device") is ops.device
    ]
    return [patch, *(patch._replace(owner=module) for module in aliases)]


def is_pinned(function: Any) -> bool:
    """Returns whether a call of this AtomicFunction, from here, must stay on the CPU."""
    if _thread.is_pinned or not _pinned_graphs or (graph := function._cached_graph) is None:
        return _thread.is_pinned
    if graph not in _verdicts:
        _verdicts[graph] = any(member._cached_graph in _pinned_graphs for member in family_of(function))
    return _verdicts[graph]


@contextlib.contextmanager
def pinned_call() -> Iterator[None]:
    before = _pin_thread(True)
    _library.count_pinned_call(1)
    try:
        yield
    finally:
        _library.count_pinned_call(-1)
        _pin_thread(before)


def _pin_thread(pinned: bool) -> bool:
    """Returns whether it was pinned."""
    before, _thread.is_pinned = _thread.is_pinned, pinned
    _library.pin_thread(pinned)
    return before


class _Scope:
    """One of TensorFlow's scopes, which also pins or frees the thread. Like it, it may be entered again."""

    def __init__(self, stock: Any, pins: bool) -> None:
        self._stock = stock
        self._pins = pins
        self._entries: list[tuple[bool, Any, int]] = []

    def __enter__(self) -> None:
        self._stock.__enter__()
        graph = tf.compat.v1.get_default_graph()
        self._entries.append((_pin_thread(self._pins), graph, graph.version))

    def __exit__(self, *error: Any) -> Any:
        was_pinned, graph, version = self._entries.pop()
        _pin_thread(was_pinned)
        if self._pins and graph.version != version:
            _pinned_graphs.add(graph)
        return self._stock.__exit__(*error)


def _wrap_device(stock: Function) -> Function:
    def device(device_name_or_function: Any) -> Any:
        kind = gpu.local_type_of(device_name_or_function) if gpu.script_is_asking() else None
        if kind not in ("CPU", "GPU") or not gpu.is_visible():
            return stock(device_name_or_function)
        if kind == "GPU":
            return _Scope(stock(None), pins=False)
        for patch in _patches_for_calls:
            patch.apply()
        return _Scope(stock(device_name_or_function), pins=True)

    return device


def _wrap_function_call(stock: Function) -> Function:
    def call_flat(self: Any, *args: Any) -> Any:
        with pinned_call() if tf.executing_eagerly() and is_pinned(self) else contextlib.nullcontext():
            return stock(self, *args)

    return call_flat


def _wrap_session_call(graph_of: Function, stock: Function) -> Function:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        must_stay = _thread.is_pinned or graph_of(self) in _pinned_graphs
        with pinned_call() if must_stay else contextlib.nullcontext():
            return stock(self, *args, **kwargs)

    return call
