"""Which image a record means. Names are looked up among the folder's images, so none leads outside it."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from wootz._images import decoding, split_names
from wootz._images.annotations.records import Record
from wootz._images.examples import Split
from wootz._images.listing import composed

Folders: TypeAlias = tuple[str, ...]

_USUAL_FOLDERS = {"images", "jpegimages"}


class Name(NamedTuple):
    """A path from any system, without the differences of case and accents that some of them ignore."""

    folders: Folders
    stem: str
    exact: str
    """The file's name, with its suffix and in its own case."""

    @staticmethod
    def of(path: str) -> "Name":
        *folders, exact = re.split(r"[/\\]", composed(path))
        stem = exact.rpartition(".")[0] if decoding.is_image_name(exact) else exact
        return Name(
            tuple(each.casefold() for each in folders if each not in ("", ".")), stem.casefold(), exact
        )


class Match(NamedTuple):
    path: str
    split: Split | None
    """What the place of the annotations, or else of the image, says."""
    kinship: tuple[int, ...]
    """Of two records that mean one image, the one with more has the better claim."""


class Images:
    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._root = root
        self._by_stem: dict[str, list[tuple[str, Name]]] = defaultdict(list)
        folders = set()
        for path in paths:
            name = Name.of(path.removeprefix(root))
            self._by_stem[name.stem].append((path, name))
            folders.add(name.folders)
        self._splits = {each: split_names.of_folders(each) for each in folders}
        self._splits_with_images = set(self._splits.values())

    def __contains__(self, stem: object) -> bool:
        return stem in self._by_stem

    def find(self, record: Record) -> Match:
        """Raises LookupError, with the reason, unless one image fits better than all others."""
        source = Name.of(record.source.removeprefix(self._root))
        names = [Name.of(each) for each in record.names]
        split = split_names.of_folders(source.folders)
        stem = Name.of(Path(record.source).stem).stem
        is_named_after_image = stem in self and stem in (each.stem for each in names)  # As "train_07.xml" is.
        if split is None and not is_named_after_image:
            split = split_names.of_file(source.exact)

        ranked = [
            self._ranked(path, image, name, preference, source, split)
            for preference, name in enumerate(names)
            for path, image in self._by_stem.get(name.stem, ())
            if not self._is_in_other_split(image, name, split)
        ]
        shown = max(record.names, key=_has_suffix)
        if not ranked:
            raise LookupError(f"the image '{shown}' is missing")
        best = max(rank for rank, _ in ranked)
        first, *others = (match for rank, match in ranked if rank == best)
        if others:
            raise LookupError(f"'{shown}' may mean '{first.path}' or '{others[0].path}'")
        return first

    def _is_in_other_split(self, image: Name, written: Name, split: Split | None) -> bool:
        """Splits often number their images alike, so a missing one must not be found in another."""
        if (
            split is None
            or split not in self._splits_with_images
            or self._splits[image.folders] in (None, split)
        ):
            return False
        return self._splits[image.folders] != split_names.of_folders(written.folders)

    def _ranked(
        self, path: str, image: Name, written: Name, preference: int, source: Name, split: Split | None
    ) -> tuple[tuple[int, ...], Match]:
        """The rank is a row of signs that this image is the one, the strongest first."""
        near = _nearness(source.folders, written.folders, image.folders)
        image_split = self._splits[image.folders]
        place = (near.is_as_written, split is not None and image_split == split, near.shared_start)
        spelling = (image.exact == written.exact, image.exact.casefold() == written.exact.casefold())
        rank = (*place, -preference, near.written_end, near.shared_end, *spelling, *near.custom)
        return rank, Match(path, split or image_split, (*place, near.written_end, *spelling))


class _Nearness(NamedTuple):
    is_as_written: bool
    """The written path leads to the image, from the annotations' folder or from the top."""
    shared_start: int
    written_end: int
    """The folders with which the written path and the image's both end."""
    shared_end: int
    """Annotations/day1 has one with JPEGImages/day1."""
    custom: tuple[int, ...]
    """Whether the image is where images usually are."""


@functools.lru_cache(maxsize=4096)
def _nearness(source: Folders, written: Folders, image: Folders) -> _Nearness:
    followed = Name.of(os.path.normpath("/".join((*source, *written, "image")))).folders
    return _Nearness(
        is_as_written=bool(written) and image in (followed, written),
        shared_start=_shared(source, image),
        written_end=_shared(written[::-1], image[::-1]),
        shared_end=_shared(source[::-1], image[::-1]),
        custom=(image == source, not _USUAL_FOLDERS.isdisjoint(image), -len(image)),
    )


def _shared(first: Folders, second: Folders) -> int:
    """The number of folders with which both begin."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))


def _has_suffix(name: str) -> bool:
    return decoding.is_image_name(Name.of(name).exact)
