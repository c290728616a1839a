"""The command `wootz`. Each subcommand is a module, with `describe(parser)` and `run(arguments)`."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import wootz
from wootz._commands import convert, evaluate, inspect, predict, train
from wootz._commands.terminal import complain

_SUBCOMMANDS = {
    "train": train,
    "evaluate": evaluate,
    "predict": predict,
    "convert": convert,
    "inspect": inspect,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See `{self.prog} --help`")


def main(command_line: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    parser = _Parser(prog="wootz", description="Trains, measures, runs, converts and inspects models.")
    parser.add_argument("--version", action="version", version=f"wootz {wootz.__version__}")
    subcommands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, module in _SUBCOMMANDS.items():
        module.describe(subcommands.add_parser(name, help=module.__doc__, description=module.__doc__))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest, **more: complain(f"warning: {message}")
            arguments = parser.parse_args(command_line)
            _SUBCOMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
        return 1
    except Exception as error:
        complain(_cause_of(error))
        return 1
    return 0


def _cause_of(error: Exception) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = error.strerror if error.filename is None else f"'{error.filename}': {error.strerror}"
    return re.sub(r"^wootz_\w+: ", "", text)  # The C API's function means nothing here.
