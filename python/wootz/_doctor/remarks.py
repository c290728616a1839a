"""What the checks have to say."""

import dataclasses
import os
import re
import shlex
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TypeVar


@dataclasses.dataclass(frozen=True)
class Fact:
    subject: str
    text: str


@dataclasses.dataclass(frozen=True)
class Finding:
    text: str
    cure: str


class Problem(Finding):
    """Something fails, is wrong, or keeps Wootz from its work against the user's will."""


class Note(Finding):
    """Nothing is broken, but Wootz may do less than the user expects."""


_Result = TypeVar("_Result")

# A check yields its remarks as it goes, and returns what later checks need to know.
Remarks = Generator[Fact | Finding, None, _Result]

REINSTALL = "Install Wootz again, with pip's --force-reinstall."
REPORT = "Please report this as a bug in Wootz."


def pip(arguments: str) -> str:
    return f"{quoted(sys.executable)} -m pip {arguments}"


def quoted(path: Path | str) -> str:
    """As a shell takes it, also with the home folder shortened."""
    short = without_home(str(path))
    return f"~/{shlex.quote(short[2:])}" if short.startswith("~/") else shlex.quote(str(path))


def without_home(text: str) -> str:
    """The home folder has the user's name in it."""
    home = os.path.expanduser("~").rstrip("/")  # noqa: PTH111, as Path.home() raises where there is none.
    if not home.startswith("/"):
        return text
    spellings = "|".join(map(re.escape, sorted({home, os.path.realpath(home)}, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])({spellings})(?![\w-]|\.\w)", "~", text)
