"""Writes the pictures of `wootz predict --draw`, under names that overwrite no input."""

import itertools
import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from wootz import _files
from wootz._commands.findings import Outcomes
from wootz._images.examples import Skipped

# In every picture's name, so that none takes the place of a photograph.
_MARK = ".predicted"
_LONGEST_STEM_BYTES = 200


def is_picture(path: str) -> bool:
    """Whether an earlier run drew it."""
    return Path(path).stem.endswith(_MARK)


def drawn(outcomes: Outcomes, paths: Sequence[str], labels: Sequence[str], folder: Path) -> Outcomes:
    """Hands on the outcome for each of the paths, once its picture is in the folder."""
    from wootz._images import decoding, drawing

    for (path, found), target in zip(outcomes, _targets(folder, paths), strict=True):
        if not isinstance(found, Skipped):
            try:
                picture = drawing.picture_of(path, found, labels)
            except decoding.Unreadable as error:
                yield path, Skipped(path, error.reason)
                continue
            with _files.replacing(target) as draft:
                # Halving the colours' resolution, as JPEG does by default, would smear the thin lines.
                picture.save(draft, "PNG" if target.suffix == ".png" else "JPEG", quality=90, subsampling=0)
        yield path, found


def _targets(folder: Path, paths: Sequence[str]) -> Iterator[Path]:
    """One for each image. No two are the same, even where case does not count, and none is an input."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    places = (Path(place) for path in paths for place in (path, os.path.realpath(path)))
    taken = {key(each.name) for each in places if _MARK in key(each.name) and _is_in(each, folder)}
    counters: dict[str, Iterator[int]] = {}
    for path in map(Path, paths):
        stem = os.fsencode(path.stem)[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "image"
        suffix = ".jpg" if path.suffix.lower() in (".jpg", ".jpeg", ".heic", ".heif") else ".png"
        numbers = counters.setdefault(key(stem + suffix), itertools.count(1))
        names = (f"{stem}{f'-{number}' * (number > 1)}{_MARK}{suffix}" for number in numbers)
        name = next(each for each in names if key(each) not in taken)
        taken.add(key(name))
        yield folder / name


def _is_in(path: Path, folder: Path) -> bool:
    return path.parent.is_dir() and path.parent.samefile(folder)
