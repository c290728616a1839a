"""COCO's JSON: tables of images, categories and boxes, joined by ids. A box is its corner and its size."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeGuard

from wootz._images.annotations.records import Record, is_set, number, stated_size, text
from wootz._images.examples import Skipped


def recognizes(document: object) -> TypeGuard[dict[str, Any]]:
    """COCO's files of captions and of panoptic segments have the same tables, but no boxes."""
    return (
        isinstance(document, dict)
        and all(isinstance(document.get(table), list) for table in ("images", "annotations"))
        and (not document["annotations"] or any("bbox" in row for row in _rows(document, "annotations")))
    )


def records(source: str, document: dict[str, Any], skipped: list[Skipped]) -> Iterator[Record]:
    labels = {text(row.get("id")): row.get("name") for row in _rows(document, "categories")}
    images = _images(source, document, skipped)
    for position, row in enumerate(_rows(document, "annotations"), 1):
        image, category, box = text(row.get("image_id")), text(row.get("category_id")), row.get("bbox")
        if image not in images:
            skipped.append(Skipped(source, f"annotation {position} is of an unknown image, id '{image}'"))
        elif category not in labels:
            images[image].faults.append(f"a box is of an unknown category, id '{category}'")
        else:
            x, y, width, height = map(number, box if isinstance(box, list) and len(box) == 4 else [None] * 4)
            ignored = is_set(row.get("iscrowd")) or is_set(row.get("ignore"))
            images[image].add(labels[category], (x, y, x + width, y + height), ignored=ignored)
    yield from images.values()


def _images(source: str, document: dict[str, Any], skipped: list[Skipped]) -> dict[str, Record]:
    sizes = {
        (text(row.get("id")), text(row.get("file_name"))): stated_size(row.get("width"), row.get("height"))
        for row in _rows(document, "images")
    }
    uses = Counter(image for image, _ in sizes)
    images = {}
    for (image, name), size in sizes.items():
        if not (image and name):
            skipped.append(Skipped(source, f"the image '{image or name}' lacks its id or its file_name"))
        elif uses[image] > 1:
            skipped.append(Skipped(source, f"the image '{name}' shares its id, '{image}', with another"))
        else:
            images[image] = Record(source, [name], size)
    return images


def _rows(document: dict[str, Any], table: str) -> Iterator[dict[str, Any]]:
    """A row that is not an object lacks all its fields."""
    rows = document.get(table)
    return (row if isinstance(row, dict) else {} for row in (rows if isinstance(rows, list) else ()))
