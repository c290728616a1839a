"""The command `wootz`.

Each subcommand is a module, with `describe(parser)` and `run(arguments)`, which may return an exit status.
Only the one that is asked for is imported, so that the command starts where the engine does not load.
"""

import argparse
import importlib
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

import wootz
from wootz._commands.terminal import complain

_SUBCOMMANDS = {
    "train": "train an image classifier or an object detector",
    "evaluate": "score one on a folder of images",
    "predict": "run a model",
    "convert": "write a model in another format or precision",
    "inspect": "list a model's inputs, outputs and layers",
    "verify": "check a script's compiled programs against stock TensorFlow",
    "doctor": "check this installation and its devices",
}

# Where 1 is a verdict, an error has another status.
_ERROR_STATUSES = {"verify": 2}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A script that shortened a flag would break once another flag began alike.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See `{self.prog} --help`")


def main(command_line: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if command_line is None else command_line
    asked = next((word for word in words if not word.startswith("-")), "")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest, **more: complain(f"warning: {message}")
            status = _run(words, asked)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
    except Exception as error:
        complain(_cause_of(error))
    else:
        return status
    return _ERROR_STATUSES.get(asked, 1)


def _run(words: Sequence[str], asked: str) -> int:
    parser = _Parser(prog="wootz", description="Trains, measures, runs, converts and inspects models.")
    parser.add_argument("--version", action="version", version=f"wootz {wootz.__version__}")
    subcommands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, summary in _SUBCOMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary)
        if name == asked:
            module = _load(name)
            subparser.description = module.__doc__
            module.describe(subparser)
    arguments = parser.parse_args(words)
    return _load(arguments.command).run(arguments) or 0


def _load(subcommand: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__name__}.{subcommand}")
    except ImportError as error:
        raise ImportError(f"{error}. `wootz doctor` may know the cure") from error


def _cause_of(error: Exception) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = error.strerror if error.filename is None else f"'{error.filename}': {error.strerror}"
    return re.sub(r"^wootz_\w+: ", "", text)  # The C API's function means nothing here.
