"""What a generated case is, and how a worker runs one.

A *kind* is a module in this folder with a function `make(seed) -> Case`.
"""

import collections
import contextlib
import dataclasses
import faulthandler
import importlib
import os
import traceback
from pathlib import Path
from typing import Protocol

import numpy as np

JITTER_ULPS = 4


def unchanged(array):
    return array


class Case(Protocol):
    description: str

    def run(self, jitter=unchanged) -> dict[str, np.ndarray]:
        """Builds everything afresh from the seed, and passes each input and weight through `jitter`.

        What it raises is compared by class. To go on after an error, return the class's name as a result.
        NotImplementedError says that stock has no kernel for the case.
        """


@dataclasses.dataclass(frozen=True)
class Jitter:
    """Moves floats by a few units in the last place, to show how much of a result is rounding.

    Equal magnitudes stay equal, so ties are still judged. So are exact cases, while round numbers stay.
    """

    salt: int
    moves_round_numbers: bool = False

    def __call__(self, array):
        array = np.asarray(array)
        if array.dtype != np.float32:
            return array
        bits = array.reshape(-1).view(np.uint32).astype(np.int64)
        mixed = ((bits & 0x7FFFFFFF) * (2654435761 + 81006 * self.salt) >> 13) % (2 * JITTER_ULPS + 1)
        magnitude = np.abs(array.reshape(-1))
        may_move = ((bits & 0xFF != 0) | self.moves_round_numbers) & (magnitude > 2e-38) & (magnitude < 3e38)
        moved = bits + np.where(may_move, mixed - JITTER_ULPS, 0)
        return moved.astype(np.uint32).view(np.float32).reshape(array.shape)


@dataclasses.dataclass
class Outcome:
    results: dict = dataclasses.field(default_factory=dict)
    # The class of what was raised, and its traceback.
    error: str = ""
    details: str = ""
    # The engine's calls, by device.
    calls: collections.Counter = dataclasses.field(default_factory=collections.Counter)


_calls_so_far = collections.Counter()


def _new_calls():
    import wootz

    totals = collections.Counter()
    for program in wootz.report()["programs"]:
        totals[program["device"]] += program["calls"]
    new = totals - _calls_so_far
    _calls_so_far.update(new)
    return new


@contextlib.contextmanager
def _standard_error_to(path):
    before = os.dup(2)
    with Path(path).open("w") as file:
        os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(before, 2)
        os.close(before)


def perform(kind, seed, log, jitter=None):
    """Runs a case in this process. Messages go to the file `log`, where they outlive a crash."""
    faulthandler.enable()
    if os.environ.get("_WOOTZ_TEST_PLAIN"):
        import tensorflow as tf

        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    case, outcome = importlib.import_module(kind).make(seed), Outcome()
    with _standard_error_to(log):
        try:
            results = case.run(jitter) if jitter else case.run()
            outcome.results = {name: np.asarray(result) for name, result in results.items()}
        except Exception as error:
            outcome.error, outcome.details = type(error).__name__, traceback.format_exc(limit=-3)
    outcome.calls = _new_calls()
    return outcome


def describe(kind, seed):
    return importlib.import_module(kind).make(seed).description


def has_gpu():
    from wootz import _library

    return bool(_library.gpu_name())
