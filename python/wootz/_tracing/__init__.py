"""Reads Keras's files and SavedModels: TensorFlow gives their graph, and the plugin's importer takes it.

No op of a SavedModel runs in TensorFlow.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from wootz import _extras, _native
from wootz._formats import Format
from wootz._tracing import errors


def load(path: Path, kind: Format, device: _native.Device, allow_code: bool) -> _native.Model:
    if kind is Format.SAVED_MODEL:
        _extras.require("tensorflow", "reading a SavedModel")
    elif (backend := _start_keras()) != "tensorflow":
        return _load_elsewhere(path, device, allow_code, backend)
    from wootz._tracing import encoding, keras_check, keras_files, keras_graph, saved_model

    with errors.naming(path):
        if kind is Format.SAVED_MODEL:
            function = saved_model.read(path if path.is_dir() else path.parent)
            return _native.Model.import_traced(*encoding.encode(function), device)
        keras, model, built_with = keras_files.load(path, kind, allow_code)
        function, specs = keras_graph.trace(keras, model, built_with)
        encoded = encoding.encode(function)
        if keras_check.is_needed(specs):
            keras_check.compare(model, specs, _native.Model.import_traced(*encoded, _native.Device.cpu))
        return _native.Model.import_traced(*encoded, device)


def _start_keras() -> str:
    """Returns its backend. If that is known to be another, nothing is imported."""
    backend = os.environ.get("KERAS_BACKEND") or "tensorflow"
    if "keras" not in sys.modules and backend != "tensorflow":
        return backend
    _extras.require("tensorflow", "reading a Keras model")
    return str(_extras.require("keras", "reading a Keras model").backend.backend())


def _load_elsewhere(path: Path, device: _native.Device, allow_code: bool, backend: str) -> _native.Model:
    """Keras has one backend in a process, and the user's choice must stay. The command picks its own."""
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder, "model.wootz")
        command = [sys.executable, "-m", "wootz", "convert", str(path.absolute()), "-o", str(converted)]
        done = subprocess.run(
            command + ["--allow-code"] * allow_code,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        if done.returncode != 0:
            cause = done.stderr.strip().rpartition("\n")[2].removeprefix("wootz: ")
            raise ValueError(
                f"{cause} (Keras uses {backend} here, so the model was traced in another process, which has "
                "none of this one's classes. Set KERAS_BACKEND=tensorflow, or use `wootz convert --import`.)"
            )
        return _native.Model.load(os.fsencode(converted), device)
