"""Chooses the images that validate a run."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from wootz._images.examples import Dataset, Example, Task

_HELD_OUT = 0.15
# Enough to choose a round by, and few enough that validation takes under a minute.
_MOST_IMAGES: dict[Task, int] = {"classifier": 2000, "detector": 200}


def split(dataset: Dataset, task: Task, seed: int) -> tuple[list[Example], list[Example]]:
    """Returns the images for training and for validation: the folder's own, or else a part of each class."""
    examples, most, chance = dataset.splits["train"], _MOST_IMAGES[task], random.Random(seed)
    if given := dataset.splits.get("validation"):
        return examples, given if len(given) <= most else chance.sample(given, most)

    fraction = min(_HELD_OUT, most / len(examples))
    classes = [sorted(set(each.wanted_classes())) for each in examples]
    left = Counter(itertools.chain.from_iterable(classes))
    held: set[int] = set()
    for members in _by_rarest_class(classes, left):
        for at in chance.sample(members, min(max(round(fraction * len(members)), 1), len(members) - 1)):
            # A class's last image is always trained on, also where it is in a rarer class's group.
            if all(left[each] > 1 for each in classes[at]):
                left.subtract(classes[at])
                held.add(at)
    if not held:
        raise ValueError("no image can be spared for validation: a class needs at least two")
    return [each for at, each in enumerate(examples) if at not in held], [examples[at] for at in sorted(held)]


def _by_rarest_class(classes: Sequence[list[int]], counts: Counter[int]) -> list[list[int]]:
    """Groups the places of the images, given the classes of each."""
    groups = defaultdict(list)
    for at, own in enumerate(classes):
        groups[min(own, key=counts.__getitem__, default=None)].append(at)
    return list(groups.values())
