"""The files in a folder, without what operating systems leave there. Paths are strings, which are small."""

import errno
import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

MAX_DEPTH = 32

_CLUTTER = {
    *("__macosx", "icon\r", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("@eadir", "lost+found", "__pycache__"),
}
_OUTPUTS = (".wootz.checkpoint", ".mlpackage")  # Folders that are no class, if written among the classes.
_NUMBER = re.compile(r"([0-9]+)")


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER or name.lower().endswith(_OUTPUTS)


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()  # noqa: PTH122


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and most other programs join them."""
    return unicodedata.normalize("NFC", text)


def natural_order(name: str) -> tuple[list[str], str]:
    """A key that sorts 2 before 10, and "a" before "B"."""
    parts = _NUMBER.split(composed(name).casefold())
    parts[1::2] = [number.zfill(32) for number in parts[1::2]]
    return parts, name


def open_regular(path: str) -> BinaryIO:
    """Opens a file for reading, and refuses a pipe or a device, for which a plain `open` may wait forever."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "Not a regular file", path)
    return file


def contents(folder: str) -> tuple[list[str], list[str]]:
    """Returns the paths of the files and of the subfolders, in natural order. A broken link is a file."""
    files, subfolders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.name)
            elif not (entry.is_symlink() and os.path.isdir(entry)):  # noqa: PTH112
                files.append(entry.name)
            elif not Path(folder).resolve().is_relative_to(Path(entry).resolve()):  # Else it leads back up.
                subfolders.append(entry.name)
    prefix = folder.removesuffix(os.sep) + os.sep
    return (
        [prefix + name for name in sorted(files, key=natural_order)],
        [prefix + name for name in sorted(subfolders, key=natural_order)],
    )


def walk(folder: str) -> Iterator[str]:
    """Gives the files at any depth. Links are followed, but no folder is entered twice."""
    entered = {_identity(each) for each in Path(os.path.abspath(folder)).parents}  # noqa: PTH100
    entered.discard(_identity(Path(folder)))

    def below(current: str, depth: int) -> Iterator[str]:
        if (identity := _identity(Path(current))) in entered:
            return
        if depth > MAX_DEPTH:
            raise ValueError(f"'{current}' lies more than {MAX_DEPTH} folders deep, which is the limit")
        entered.add(identity)
        files, subfolders = contents(current)
        yield from files
        for each in subfolders:
            yield from below(each, depth + 1)

    return below(folder, 0)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
