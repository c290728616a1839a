"""A classifier's folder: a subfolder for each class, or a subfolder of those for each split."""

from collections.abc import Iterator
from pathlib import Path

from wootz._images import decoding, listing, split_names
from wootz._images.examples import Dataset, Example, Skipped, Split


def read(folder: str) -> Dataset:
    """The labels include those of empty classes."""
    skipped: list[Skipped] = []
    classes = [
        (split, listing.composed(Path(each).name), each)
        for split, parent in _split_folders(folder, skipped)
        for each in _subfolders(parent, skipped)
    ]
    labels = sorted({label for _, label, _ in classes}, key=listing.natural_order)
    indices = {label: index for index, label in enumerate(labels)}
    splits = split_names.grouped(
        (split, example)
        for split, label, class_folder in classes
        for example in _examples(class_folder, indices[label], skipped)
    )
    return Dataset(labels, splits, skipped)


def _split_folders(folder: str, skipped: list[Skipped]) -> list[tuple[Split, str]]:
    """Returns the folders that hold class folders."""
    subfolders = listing.contents(folder)[1]
    named = {each: split for each in subfolders if (split := split_names.of_folder(Path(each).name))}
    splits = [(split, each) for each, split in named.items() if _classes_in(each)]
    if not splits:
        return [("train", folder)]

    others = [each for each in subfolders if each not in named and any(_images(each))]
    if others and len(splits) == 1:  # Trains are a class too, beside buses.
        ((_, only),) = splits
        if Path(only).name.lower() in split_names.WORDS and _classes_in(only) > 1 and not _loose_images(only):
            raise ValueError(
                f"'{only}' may be a split or, like '{others[0]}', a class. "
                "If it is a split, give that folder itself; if it is a class, rename it"
            )
        return [("train", folder)]

    outside = [*_loose_images(folder), *(path for each in others for path in _images(each))]
    skipped.extend(Skipped(path, "it is in no split's folder") for path in outside)
    return [(split, each) for each, split in named.items()]


def _subfolders(parent: str, skipped: list[Skipped]) -> list[str]:
    skipped.extend(Skipped(path, "it is in no class's folder") for path in _loose_images(parent))
    return listing.contents(parent)[1]


def _classes_in(folder: str) -> int:
    return sum(any(_images(each)) for each in listing.contents(folder)[1])


def _loose_images(folder: str) -> list[str]:
    return list(filter(decoding.is_image, listing.contents(folder)[0]))


def _images(folder: str) -> Iterator[str]:
    return filter(decoding.is_image, listing.walk(folder))


def _examples(folder: str, label: int, skipped: list[Skipped]) -> Iterator[Example]:
    for path in _images(folder):
        try:
            yield Example(path, *decoding.probe(path), label)
        except decoding.Unreadable as error:
            skipped.append(Skipped(path, error.reason))
