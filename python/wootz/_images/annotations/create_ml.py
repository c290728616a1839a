"""Create ML's JSON: a list of images, each with boxes that are given by their centre and size."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wootz._images.annotations.records import Record, number, text
from wootz._images.examples import Skipped

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename", "imageFileName")
_BOXES_KEYS = ("annotations", "annotation")


def recognizes(document: object) -> bool:
    return any(map(_is_entry, _as_list(document)))


def records(source: str, document: object, skipped: list[Skipped]) -> Iterator[Record]:
    entries = _as_list(document)
    for position, entry in enumerate(entries, 1):
        names = [text(_get(entry, _IMAGE_KEYS)), Path(source).stem if len(entries) == 1 else ""]
        if not (_is_entry(entry) and any(names)):
            skipped.append(Skipped(source, f"entry {position} lacks its image's name or its annotations"))
            continue
        record = Record(source, list(filter(None, names)))
        for box in _as_list(_get(entry, _BOXES_KEYS)):
            place = _get(box, ("coordinates",))
            x, y, width, height = (number(_get(place, (key,))) for key in ("x", "y", "width", "height"))
            record.add(_get(box, ("label",)), (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        yield record


def _is_entry(entry: object) -> bool:
    if not isinstance(entry, dict) or entry.keys().isdisjoint(_BOXES_KEYS):
        return False
    boxes = _as_list(_get(entry, _BOXES_KEYS))
    if boxes:
        return any(isinstance(box, dict) and "coordinates" in box for box in boxes)
    return isinstance(_get(entry, _IMAGE_KEYS), str)


def _get(entry: object, keys: tuple[str, ...]) -> object:
    return next((entry[key] for key in keys if key in entry), None) if isinstance(entry, dict) else None


def _as_list(value: object) -> list[Any]:
    """A lone item is often written without its list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
