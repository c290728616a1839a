"""Wootz in a real notebook kernel."""

import contextlib
import site
import sysconfig
import venv
from pathlib import Path

import pytest
from support import TIMEOUT_SECONDS, environment

import wootz

pytest.importorskip("ipykernel")

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

OURS = ("wootz", "tensorflow-plugins")

MAKE_MODEL = """
import keras, numpy as np
x, y = np.ones((64, 4, 2)), np.ones(64)
model = keras.Sequential([keras.layers.LSTM(3), keras.layers.Dense(1)])
model.compile("sgd", "mse")
"""
FIT = "model.fit(x, y, verbose=0);"
COUNT_CALLS = "import wootz; sum(program['calls'] for program in wootz.report()['programs'])"


class Notebook:
    def __init__(self, manager, client):
        self._manager, self._client = manager, client

    def run(self, code, interrupt_at=None):
        """Returns the cell's stdout, stderr, result and error. It is interrupted on printing a given text."""
        cell = {"stdout": "", "stderr": "", "result": None, "error": None}

        def collect(message):
            content = message["content"]
            if message["msg_type"] == "stream":
                cell[content["name"]] += content["text"]
                if interrupt_at and interrupt_at in content["text"]:
                    self._manager.interrupt_kernel()
            elif message["msg_type"] == "execute_result":
                cell["result"] = content["data"]["text/plain"]
            elif message["msg_type"] == "error":
                cell["error"] = content["ename"]
                assert interrupt_at, "\n".join(content["traceback"])

        self._client.execute_interactive(
            code, output_hook=collect, timeout=TIMEOUT_SECONDS, stop_on_error=False
        )
        return cell


@contextlib.contextmanager
def notebook(python, folder):
    settings = environment(IPYTHONDIR=folder / "ipython")
    # Left to itself the kernel may copy the process's stderr into cells, but not every front end's does.
    command = [str(python), "-m", "ipykernel_launcher", "--IPKernelApp.capture_fd_output=False"]
    manager = KernelManager(connection_file=str(folder / "kernel.json"))
    manager._kernel_spec = KernelSpec(argv=[*command, "-f", "{connection_file}"], language="python")
    manager.start_kernel(env=settings)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(TIMEOUT_SECONDS)
        yield Notebook(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


class Installation:
    """A virtual environment of links to this one's packages, to which Wootz can be added at any time."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        self._packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        for source in filter(Path.exists, map(Path, site.getsitepackages())):
            self._link(entry for entry in source.iterdir() if not entry.name.startswith(OURS))

    def add_wootz(self):
        self._link(
            entry for entry in Path(wootz.__file__).parents[1].iterdir() if entry.name.startswith(OURS)
        )

    def _link(self, entries):
        for entry in entries:
            if not (self._packages / entry.name).exists():
                (self._packages / entry.name).symlink_to(entry)


@pytest.fixture
def installation(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return Installation(tmp_path / "environment")


def test_messages_reach_the_cell_and_an_interrupted_fit_can_start_again(installation, tmp_path):
    installation.add_wootz()
    with notebook(installation.python, tmp_path) as book:
        assert "Wootz" not in book.run(MAKE_MODEL)["stderr"]
        # It asks again after a while: Keras converts its logs under a bare `except`, which may swallow one.
        endless = """
tell = lambda epoch, logs: epoch % 3000 == 3 and print("running", flush=True)
model.fit(x, y, epochs=10**7, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=tell)], verbose=0)
"""
        cell = book.run(endless, interrupt_at="running")
        assert cell["error"] == "KeyboardInterrupt"
        assert sum(line.startswith("Wootz") for line in cell["stderr"].splitlines()) == 1

        calls = int(book.run(COUNT_CALLS)["result"])
        assert "Wootz" not in book.run(FIT)["stderr"]
        assert int(book.run(COUNT_CALLS)["result"]) >= calls + 2
        assert book.run("wootz.report()")["result"].startswith("Run on Wootz")


def test_importing_wootz_after_a_late_installation_turns_it_on(installation, tmp_path):
    with notebook(installation.python, tmp_path) as book:
        assert "Wootz" not in book.run(MAKE_MODEL + FIT)["stderr"]
        installation.add_wootz()
        assert book.run(f"import importlib; importlib.invalidate_caches(); {COUNT_CALLS}")["result"] == "0"

        # Outside Keras no hook is there to pass on the banner, so the end of the cell must.
        book.run("import tensorflow as tf; plain = tf.function(lambda a: tf.tanh(a @ a + 1) @ a * 2 - a)")
        assert "Wootz" in book.run("plain(tf.ones((64, 64)));")["stderr"]

        calls = int(book.run(COUNT_CALLS)["result"])
        book.run(FIT)
        assert int(book.run(COUNT_CALLS)["result"]) >= calls + 2
        assert book.run("type(model.train_function).__module__")["result"].startswith("'wootz.")
