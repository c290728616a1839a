"""Joins the annotations and the images that lie anywhere in a folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wootz._images import decoding, listing, split_names
from wootz._images.annotations import coco, create_ml, documents, geometry, voc
from wootz._images.annotations.image_sets import ImageSets
from wootz._images.annotations.matching import Images, Match
from wootz._images.annotations.records import Record
from wootz._images.examples import Boxes, Dataset, Example, Skipped, Split

_SUFFIXES = (".json", ".xml")


@dataclass(slots=True)
class _Claim:
    """The record that is used for an image."""

    record: Record
    match: Match
    split: Split | None


def read(folder: str) -> Dataset:
    """The labels are those of the boxes that are kept."""
    sources, lists, paths = [], [], []
    for path in listing.walk(folder):
        if listing.suffix_of(path) in _SUFFIXES:
            sources.append(path)
        elif listing.suffix_of(path) == ".txt":
            lists.append(path)
        elif decoding.is_image(path):
            paths.append(path)

    skipped: list[Skipped] = []
    images = Images(folder, paths)
    claims = _claims(_records(sources, skipped), images, skipped)
    if not claims:
        return Dataset([], {}, skipped)

    image_sets = ImageSets(lists, images, skipped)
    indices: dict[str, int] = {}
    examples: list[tuple[Split, Example]] = []
    unannotated = [Skipped(path, "it has no annotations") for path in paths if path not in claims]
    for path in filter(claims.__contains__, paths):
        claim = claims.pop(path)
        try:
            split = image_sets.split_of(path, claim.record.source) or claim.split or "train"
            examples.append((split, _example(path, claim.record, indices, skipped)))
        except decoding.TooLarge:
            raise
        except decoding.Unreadable as error:
            skipped.append(Skipped(path, error.reason))
        except (LookupError, ValueError) as error:
            skipped.append(Skipped(path, str(error)))
    labels = _sort_labels(indices, (example for _, example in examples))
    return Dataset(labels, split_names.grouped(examples), skipped + unannotated)


def is_annotated(folder: str) -> bool:
    sources = (path for path in listing.walk(folder) if listing.suffix_of(path) in _SUFFIXES)
    return any(_records(sources, []))


def _records(sources: Iterable[str], skipped: list[Skipped]) -> Iterator[Record]:
    """A file of another kind is passed over. One that cannot be read may have been ours, and is named."""
    for source in sources:
        try:
            if listing.suffix_of(source) == ".xml":
                if voc.recognizes(root := documents.read_xml(source)):
                    yield voc.record(source, root)
            elif coco.recognizes(document := documents.read_json(source)):
                yield from coco.records(source, document, skipped)
            elif create_ml.recognizes(document):
                yield from create_ml.records(source, document, skipped)
        except OSError as error:
            skipped.append(Skipped(source, error.strerror or str(error)))
        except ValueError as error:
            skipped.append(Skipped(source, str(error)))


def _claims(records: Iterable[Record], images: Images, skipped: list[Skipped]) -> dict[str, _Claim]:
    claims: dict[str, _Claim] = {}
    for record in records:
        try:
            match = images.find(record)
        except LookupError as error:
            skipped.append(Skipped(record.source, str(error)))
            continue
        claim = _Claim(record, match, match.split)
        claims[match.path] = _settled(claims[match.path], claim, skipped) if match.path in claims else claim
    return claims


def _settled(first: _Claim, second: _Claim, skipped: list[Skipped]) -> _Claim:
    """Of two claims to an image, keeps the nearer or the fuller, and names the other if they disagree."""
    if (first.record.source, first.record.names) == (second.record.source, second.record.names):
        if first.record != second.record:  # Some files have an entry for each box.
            first.record.absorb(second.record)
        return first
    kept, other = sorted(
        (first, second), key=lambda each: (each.match.kinship, len(each.record.labels)), reverse=True
    )
    kept.split = kept.split or other.split
    if sorted(kept.record.labels) != sorted(other.record.labels) or other.split not in (None, kept.split):
        reason = f"'{Path(kept.match.path).name}' is annotated in '{kept.record.source}' too, which is used"
        skipped.append(Skipped(other.record.source, reason))
    return kept


def _example(path: str, record: Record, indices: dict[str, int], skipped: list[Skipped]) -> Example:
    """Gives each new label the next index."""
    header = decoding.probe(path)
    written = np.array(record.corners).reshape(-1, 4)
    with np.errstate(over="ignore"):  # What overflows is clipped.
        corners = geometry.upright(written, record.size, path, (header.width, header.height))
    is_kept = (corners[:, 2:] - corners[:, :2] >= 1).all(axis=1)

    faults = list(record.faults)
    for index in np.flatnonzero(~is_kept):
        left, top, right, bottom = written[index].tolist()
        fault = "is empty" if min(right - left, bottom - top) < 1 else "covers no pixel of the image"
        place = f"from ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
        faults.append(f"the box of '{record.labels[index]}' {place} {fault}")
    skipped.extend(Skipped(path, f"{fault}, in '{Path(record.source).name}'") for fault in faults)
    if faults and not is_kept.any():  # As background, it would teach that its objects are none.
        raise ValueError("none of its boxes is usable")

    classes = [indices.setdefault(record.labels[index], len(indices)) for index in np.flatnonzero(is_kept)]
    ignored = np.array(record.ignored, np.bool_)[is_kept]
    boxes = Boxes(corners[is_kept].astype(np.float32), np.array(classes, np.int32), ignored)
    return Example(path, *header, boxes=boxes)


def _sort_labels(indices: dict[str, int], examples: Iterable[Example]) -> list[str]:
    """Renumbers the examples' classes to suit."""
    labels = sorted(indices, key=listing.natural_order)
    renumbered = np.argsort([indices[label] for label in labels])
    for example in examples:
        assert example.boxes is not None
        example.boxes.classes[:] = renumbered[example.boxes.classes]
    return labels
