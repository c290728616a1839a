"""The names by which folders and files say that they are a split."""

import re
from collections.abc import Iterable

from wootz._images.examples import Example, Split

WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
_FOLDER = re.compile(rf"(?:.*[_-])?({'|'.join(WORDS)})(?:[ _-]?(?:set|data|images|annotations|labels|\d+))?")


def of_folder(name: str) -> Split | None:
    """For names such as "Train", "val2017", "test_set" and "seg_train"."""
    match = _FOLDER.fullmatch(name.lower())
    return WORDS[match[1]] if match else None


def of_folders(names: Iterable[str]) -> Split | None:
    """That of the outermost folder that has one."""
    return next(filter(None, map(of_folder, names)), None)


def of_file(name: str) -> Split | None:
    """For names such as "instances_train2017.json"."""
    named = {WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in WORDS}
    return named.pop() if len(named) == 1 else None


def grouped(examples: Iterable[tuple[Split, Example]]) -> dict[Split, list[Example]]:
    splits: dict[Split, list[Example]] = {split: [] for split in WORDS.values()}
    for split, example in examples:
        splits[split].append(example)
    return {split: members for split, members in splits.items() if members}
