"""Runs code on stock TensorFlow and on Wootz, and compares what comes out.

A *scenario* is a function at the top level of a test module, whose arguments and result can be pickled.
Importing TensorFlow takes seconds, so the `twins` fixture runs all scenarios in the same two processes:

    def test_training_follows_stock(twins):
        twins.compare(train, units=8)

What needs a process of its own, such as anything about importing, uses `run_python`.
"""

import gc
import importlib
import inspect
import multiprocessing
import os
import subprocess
import sys
import textwrap
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

# Only a hang should reach this, however busy the machine is.
TIMEOUT_SECONDS = 600


def environment(**settings):
    """Returns this process's environment without the settings that change what Wootz does or says."""
    ignored = ("WOOTZ", "WOOTZ_REPORT", "WOOTZ_THREADS", "TF_CPP_MIN_LOG_LEVEL", "TF_USE_LEGACY_KERAS")
    inherited = {name: value for name, value in os.environ.items() if name not in ignored}
    return (
        inherited | {"KERAS_BACKEND": "tensorflow"} | {name: str(value) for name, value in settings.items()}
    )


def run_python(code, *arguments, **settings):
    """Runs the code in a new interpreter, with settings for its environment. It must succeed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(**settings), capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert done.returncode == 0, done.stderr
    return done


def our_lines(done):
    """Returns what Wootz said in a finished process."""
    return [line for line in done.stderr.splitlines() if line.startswith("Wootz")]


def assert_same(actual, expected, tolerance=1e-5, where="result"):
    """Compares nests of dictionaries, lists and tuples: floats within the tolerance, all else exactly.

    The tolerance is relative to an array's largest finite value, or to 1 if that is smaller, because
    the rounding error of a sum follows its terms. NaN and infinity must be in the same places.
    """
    assert type(actual) is type(expected), f"{where}: {actual!r} is not like {expected!r}"
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key in expected:
            assert_same(actual[key], expected[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), f"{where}: {actual!r} is not as long as {expected!r}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, np.ndarray | np.generic | float):
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        if expected.dtype.kind in "fc":
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=where)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=where)
    else:
        assert actual == expected, where


class Worker:
    """An interpreter that runs scenarios. It starts on first use, and again after a crash or a hang."""

    def __init__(self, **settings):
        self._settings = settings
        self._process = None

    def run(self, scenario, *args, **kwargs):
        self.submit(scenario, *args, **kwargs)
        return self.result()

    def submit(self, scenario, *args, **kwargs):
        if self._process is None:
            self._connection, theirs = multiprocessing.Pipe()
            command = [sys.executable, __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, env=environment(**self._settings), pass_fds=[theirs.fileno()]
            )
            theirs.close()
        self._connection.send((Path(inspect.getfile(scenario)), scenario.__name__, args, kwargs))

    def result(self, timeout=TIMEOUT_SECONDS):
        try:
            if not self._connection.poll(timeout):
                raise TimeoutError(f"the scenario hangs with {self._settings}")
            failure, value = self._connection.recv()
        except BaseException:
            self.close()
            raise
        if failure:
            raise AssertionError(f"the scenario failed with {self._settings}:\n{failure}")
        return value

    def close(self):
        if self._process is not None:
            self._connection.close()
            self._process.kill()
            self._process.wait()
            self._process = None


class Twins:
    """The workers `stock` and `wootz`. Each scenario starts from `keras.utils.set_random_seed(0)`."""

    def __init__(self, stock=None, **settings):
        self.stock = stock or Worker(WOOTZ="off")
        self.wootz = Worker(WOOTZ="on", **settings)

    def run(self, scenario, *args, **kwargs):
        """Runs the scenario on both at once, and returns stock's result and ours."""
        self.stock.submit(scenario, *args, **kwargs)
        self.wootz.submit(scenario, *args, **kwargs)
        try:
            expected = self.stock.result()
        finally:
            actual = self.wootz.result()
        return expected, actual

    def compare(self, scenario, *args, tolerance=1e-5, **kwargs):
        """Asserts that the scenario gives the same on both, and returns our result."""
        expected, actual = self.run(scenario, *args, **kwargs)
        assert expected is not None, "the scenario returns nothing to compare"
        assert_same(actual, expected, tolerance)
        return actual

    def close(self):
        self.stock.close()
        self.wootz.close()


def _serve(connection):
    import keras

    # Keeps the collections that Keras asks for from walking through all of TensorFlow's modules.
    gc.freeze()
    while True:
        try:
            path, name, args, kwargs = connection.recv()
        except EOFError:
            return
        try:
            if str(path.parent) not in sys.path:
                sys.path.append(str(path.parent))
            scenario = getattr(importlib.import_module(path.stem), name)
            keras.utils.clear_session(free_memory=False)
            keras.utils.set_random_seed(0)
            connection.send((None, scenario(*args, **kwargs)))
        except BaseException:
            connection.send((traceback.format_exc(), None))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
