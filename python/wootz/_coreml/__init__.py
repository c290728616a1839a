"""Core ML models in and out. Both go through an ONNX file, which the native library reads or writes.

coremltools is never imported in the user's process: `write.process` says why.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wootz import _extras, _model, _native
from wootz._arguments import choice
from wootz._coreml import package, verification
from wootz._coreml.refusals import DamagedError, UnsupportedError
from wootz._coreml.write import process
from wootz._model import Model


def load(path: Path, device: str) -> Model:
    """Reads an .mlmodel or an .mlpackage."""
    where = choice(_native.Device, device, "device")
    _extras.check_extra("coreml", "reading a Core ML model")
    from wootz._coreml.read.model import to_onnx

    with _scratch_file(path) as onnx_path:
        try:
            to_onnx(path, onnx_path)
        except DamagedError as error:
            raise ValueError(f"'{path}' is a damaged Core ML model: {error}") from error.__cause__
        except UnsupportedError as error:
            raise RuntimeError(f"'{path}' has what Wootz cannot run: {error}") from None
        return _model.adopt(_native.Model.load(os.fsencode(onnx_path), where))


def save(model: Model, path: Path) -> None:
    """Writes an .mlpackage that, when read back, gives the model's answers. Else what was there stays."""
    _extras.check_extra("coreml", "writing a Core ML model")
    with package.replacing(path) as new, _scratch_file(path) as onnx_path:
        model.save(onnx_path)
        trial = verification.make_trial(model)
        try:
            has_halves = process.run(onnx_path, new, trial.shapes)
            trial.check(load(new, "cpu"), has_halves)
        except (RuntimeError, ValueError) as error:
            cause = str(error).replace(f"'{new}'", "read back, it")
            raise RuntimeError(f"'{path}' cannot be written: {cause}") from error.__cause__


@contextmanager
def _scratch_file(stands_for: Path) -> Iterator[Path]:
    """Gives the path of a temporary ONNX file. An error that names it names the user's file instead."""
    with tempfile.TemporaryDirectory(prefix="wootz-") as folder:
        path = Path(folder, "model.onnx")
        try:
            yield path
        except (RuntimeError, ValueError) as error:
            error.args = (str(error).replace(str(path), str(stands_for)),)
            raise
