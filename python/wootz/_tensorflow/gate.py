"""Lets `fit` keep its variables on the GPU from step to step, where nobody can tell.

While they are there, the variables hold buffers that are not filled. Python can reach a variable only by
running an op or a session, which takes one of a few entry points. So during `fit` a gate stands in those, and
has the buffers filled before all that may reach a variable, whoever runs it: a callback, a generator, another
thread, a signal handler.
"""

import contextlib
import functools
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context
from tensorflow.python.framework.ops import EagerTensor

from wootz import _library
from wootz._patching import Function
from wootz._tensorflow import gpu
from wootz._tensorflow.deferring import Step

# For each, the place of the op's name among its arguments. The inputs come after it.
_OP_ENTRIES = {"TFE_Py_FastPathExecute": 1, "TFE_Py_Execute": 2, "TFE_Py_ExecuteCancelable": 2}
_SESSION_ENTRIES = ("TF_SessionRun_wrapper", "TF_SessionPRun_wrapper", "TF_SessionRunCallable")
_ENTRIES = frozenset((*_OP_ENTRIES, *_SESSION_ENTRIES))

_NEXT_BATCH_OPS = ("IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional")
_RESOURCE = tf.resource.as_datatype_enum

# By the id of the session's own object, and the number of its callable.
_session_steps: dict[tuple[int, int], Step] = {}


class StepInputs(list[Any]):
    """The inputs of a function, by which the gate knows its call for a train step."""

    def __init__(self, inputs: Iterable[Any], step: Step, options: Any) -> None:
        super().__init__(inputs)
        self.step = step
        self.options = options


def note_session_step(function: Any, step: Step) -> None:
    """Has the gate know a session's callable for a train step."""
    key = id(function._session._session), function._handle
    _session_steps[key] = step
    weakref.finalize(function, _session_steps.pop, key, None).atexit = False


def guarding(safe_handles: Iterable[Any] = ()) -> contextlib.AbstractContextManager[None]:
    """Meanwhile train steps may defer. `safe_handles` are of variables that no step writes."""
    return _gate.guarding(list(safe_handles)) if gpu.may_be_used() else contextlib.nullcontext()


class _Gate:
    def __init__(self) -> None:
        # A step that defers holds it. A signal handler or a finalizer may come here while its thread does.
        self._lock = threading.RLock()
        self._stock: dict[tuple[Any, str], Function] = {}
        self._loops: list[list[Any]] = []  # The safe handles of each running `fit`.
        self._readers: set[object] = set()
        self._earlier_readers: set[FrameType] = set()
        self._has_met_async_reader = False
        self._last_graph: tuple[weakref.ref[Step], Any] | None = None
        release = self._lock.release
        os.register_at_fork(before=self._before_fork, after_in_parent=release, after_in_child=release)

    @contextlib.contextmanager
    def guarding(self, safe_handles: list[Any]) -> Iterator[None]:
        try:
            with self._lock:
                self._loops.append(safe_handles)
                self._install()
            yield
        finally:
            # If a second Ctrl-C comes before the flush, the gate stays, and flushes for the next reader.
            with self._lock:
                _library.flush_outputs()
                self._loops = [handles for handles in self._loops if handles is not safe_handles]
                if not self._loops:
                    self._remove()

    def _install(self) -> None:
        guards: dict[tuple[Any, str], Function] = {
            **{(pywrap_tfe, name): functools.partial(self._run_op, at) for name, at in _OP_ENTRIES.items()},
            **{(pywrap_tf_session, name): self._run_session for name in _SESSION_ENTRIES},
        }
        for entry, guard in guards.items():
            stock = self._stock.setdefault(entry, getattr(*entry))
            setattr(*entry, functools.partial(guard, stock))
        self._earlier_readers = _frames_at_entries()

    def _remove(self) -> None:
        for entry, stock in self._stock.items():
            setattr(*entry, stock)
        self._stock, self._earlier_readers = {}, set()

    def _run_op(self, place: int, stock: Function, *arguments: Any) -> Any:
        if type(inputs := arguments[place + 1]) is StepInputs:
            return self._run_step(inputs.step, inputs.options, stock, arguments)
        if arguments[place] in _NEXT_BATCH_OPS or not self._may_hold_variable(arguments[place + 1 :]):
            return stock(*arguments)
        return self._run_reader(stock, arguments)

    def _run_session(self, stock: Function, *arguments: Any) -> Any:
        session, function = arguments[:2]
        if type(function) is int and (step := _session_steps.get((id(session), function))):
            return self._run_step(step, None, stock, arguments)
        return self._run_reader(stock, arguments)

    def _run_step(self, step: Step, options: Any, stock: Function, arguments: Sequence[Any]) -> Any:
        with self._lock:
            if self._is_clear() and step.may_defer():
                # Another graph may show TensorFlow's kernels what the last one kept from them.
                if (graph := (weakref.ref(step), options)) != self._last_graph:
                    _library.flush_outputs()
                    self._last_graph = graph
                _library.defer_outputs()
                return stock(*arguments)
        return self._run_reader(stock, arguments)

    def _run_reader(self, stock: Function, arguments: Sequence[Any]) -> Any:
        reader = object()
        try:
            with self._lock:
                self._readers.add(reader)
                # Such a one has yet to run when its call returns.
                self._has_met_async_reader |= context.is_async()
                _library.flush_outputs()
            return stock(*arguments)
        finally:
            self._readers.discard(reader)

    def _is_clear(self) -> bool:
        """Returns whether no reader is under way, or can start unseen."""
        if self._earlier_readers:
            self._earlier_readers &= _frames_at_entries()
        return bool(self._loops) and not (
            self._readers or self._earlier_readers or self._has_met_async_reader or context.is_async()
        )

    def _may_hold_variable(self, values: Iterable[Any]) -> bool:
        return any(map(self._may_be_variable, values))

    def _may_be_variable(self, value: Any) -> bool:
        if type(value) is EagerTensor:
            is_handle = value._datatype_enum() == _RESOURCE
            return is_handle and not any(value is safe for handles in self._loops for safe in handles)
        if isinstance(value, str | bytes | int | float | None):
            return False
        return (
            self._may_hold_variable(value) if isinstance(value, Sequence) else isinstance(value, tf.Variable)
        )

    def _before_fork(self) -> None:
        """A child gets a copy of the variables, and none of the GPU."""
        self._lock.acquire()
        if self._loops:
            _library.flush_outputs()


def _frames_at_entries() -> set[FrameType]:
    """Returns the frames, of all threads, that may be inside an entry point."""
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    return {frame for stack in stacks for frame, _ in stack if not _ENTRIES.isdisjoint(frame.f_code.co_names)}


_gate = _Gate()
