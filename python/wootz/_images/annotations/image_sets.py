"""Pascal VOC's splits: ImageSets/Main/train.txt and its like list the images' names, one on a line."""

from collections.abc import Container, Iterable
from pathlib import Path

from wootz._images import split_names
from wootz._images.annotations import documents
from wootz._images.annotations.matching import Name
from wootz._images.examples import Skipped, Split

# An image in several lists belongs to the first, so trainval gives only what train and val do not.
_LISTS: dict[str, Split] = {**split_names.WORDS, "trainval": "train"}


class ImageSets:
    def __init__(self, files: Iterable[str], stems: Container[str], skipped: list[Skipped]) -> None:
        """`stems` are those of the images that exist."""
        self._by_root: dict[Path, dict[tuple[str, ...], Split]] = {}
        lists = [(path, root) for path in map(Path, files) if (root := _root_of(path))]
        for path, root in sorted(lists, key=lambda each: list(_LISTS).index(each[0].stem.lower())):
            try:
                lines = documents.read_text(str(path)).splitlines()
            except ValueError as error:  # To go on without it would mix the splits.
                raise ValueError(f"'{path}' cannot be read: {error}") from None
            for line in filter(None, map(str.strip, lines)):
                name, listed = Name.of(line), self._by_root.setdefault(root, {})
                if name.stem not in stems and (name.stem,) not in listed:
                    skipped.append(Skipped(str(path), f"the image '{line}' is missing"))
                for key in _keys(name):
                    listed.setdefault(key, _LISTS[path.stem.lower()])
        self._lists_training = {root for root, listed in self._by_root.items() if "train" in listed.values()}

    def split_of(self, image: str, source: str) -> Split | None:
        """None if no lists cover the image. Raises LookupError if they leave it out."""
        root = next((each for each in Path(image).parents if each in self._by_root), None)
        if root is None:
            return None
        listed = self._by_root[root]
        for key in (*_keys(Name.of(image)), (Name.of(Path(source).stem).stem,)):
            if key in listed:
                return listed[key]
        if root in self._lists_training:
            raise LookupError("it is in none of the lists in ImageSets")
        return None


def _root_of(path: Path) -> Path | None:
    """The folder whose images the file lists, if it is such a list."""
    if path.stem.lower() not in _LISTS:
        return None
    folder = path.parent.parent if path.parent.name.lower() == "main" else path.parent
    return folder.parent if folder.name.lower() == "imagesets" else None


def _keys(name: Name) -> list[tuple[str, ...]]:
    return [(*name.folders[-1:], name.stem), (name.stem,)]
