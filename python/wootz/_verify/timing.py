"""The time of a recorded call on stock TensorFlow and on the engine, once each is warm."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from wootz._verify import engine, stock
from wootz._verify.call import Call
from wootz._verify.spellings import Tensors
from wootz._verify.tensors import to_tensor

_SECONDS = 0.25
_LEAST_CALLS, _MOST_CALLS = 3, 100


class _Times(list[float]):
    def wants_more(self, seconds: float) -> bool:
        self.append(seconds)
        return len(self) < _LEAST_CALLS or (len(self) < _MOST_CALLS and sum(self) < _SECONDS)


def measure(path: Path) -> tuple[float, float]:
    """Returns the least seconds of a call on stock, and on Wootz."""
    call = Call.read(path)
    inputs = [to_tensor(value) for value in call.inputs]
    on_stock = _time_graph(lambda *operands: stock.run(call.function, operands), inputs)
    on_engine = _Times()
    engine.time_steps(path, call.device, on_engine.wants_more)
    # In a script, the engine is called from one of TensorFlow's functions too.
    return on_stock, min(on_engine) + _time_graph(lambda *_: tf.constant(0), inputs)


def _time_graph(body: Callable[..., Any], inputs: Tensors) -> float:
    function = tf.function(body, autograph=False).get_concrete_function(*inputs)

    def time_call() -> float:
        start = time.perf_counter()
        # A script's function captures its weights, and does not match each against a signature.
        function._call_flat(inputs, function.captured_inputs)
        return time.perf_counter() - start

    time_call()
    times = _Times()
    while times.wants_more(time_call()):
        pass
    return min(times)
