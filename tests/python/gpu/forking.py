"""Runs a scenario in a fork of an interpreter that has imported TensorFlow, but has not started it.

The GPU's switches are read once in a process, and a fork saves the seconds that a new one would take.
"""

import importlib
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def run_in_child(settings, module, name, args):
    importlib.import_module(module)
    with (
        tempfile.NamedTemporaryFile() as errors,
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child,
    ):
        result = child.submit(_run, settings, errors.name, module, name, args).result()
        return result, [
            line for line in Path(errors.name).read_text().splitlines() if line.startswith("Wootz")
        ]


def _run(settings, errors, module, name, args):
    os.environ.update(settings)
    os.dup2(os.open(errors, os.O_WRONLY | os.O_APPEND), 2)
    return getattr(importlib.import_module(module), name)(*args)
