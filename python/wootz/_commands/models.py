"""The options and the loading of a model, which the commands share."""

import argparse
import contextlib
import importlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from wootz import _formats
from wootz._commands.terminal import hushed
from wootz._model import Model, load


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        help="a .wootz, .onnx, .keras, .h5, .mlmodel or .mlpackage, or a SavedModel's folder",
    )
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or .py file that defines the model's custom layers; may be repeated",
    )
    parser.add_argument(
        "--allow-code", action="store_true", help="run Python code in the file, such as a Lambda layer's"
    )


def describe_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "gpu"), default="auto", help="where it runs")


def open_model(arguments: argparse.Namespace, device: str = "auto") -> Model:
    is_native = _formats.to_read(arguments.model) is _formats.Format.NATIVE
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with contextlib.nullcontext() if is_native else hushed():
        for module in arguments.imports:
            _import(module)
        return load(arguments.model, device, allow_code=arguments.allow_code)


def _import(module: str) -> None:
    folder, name = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    sys.path.insert(0, str(folder.absolute()))
    try:
        importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise ValueError(f"--import {module} failed: {type(error).__name__}: {error}") from error


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Before any work is done."""
    for each in inputs:
        places = (each, *each.resolve().parents) if output.exists() and each.exists() else ()
        if any(map(output.samefile, places)):
            raise ValueError(f"the output '{output}' would overwrite the input '{each}': name another")
    if not output.absolute().parent.is_dir():
        raise ValueError(f"the output's folder '{output.parent}' does not exist")
