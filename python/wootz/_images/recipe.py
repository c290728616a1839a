"""What differs between the tasks, as the training loop sees it."""

import enum
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, Protocol

from wootz._arrays import Array
from wootz._graph import Graph, Value
from wootz._images.description import Description
from wootz._images.examples import Example
from wootz._images.preparation import Augmentation, View
from wootz._images.results import Round

SMALL_SIDE = 64
"""Images of up to this size have too little in common with those that backbones were trained on."""


class Method(enum.Enum):
    FROM_SCRATCH = "from scratch"
    FROZEN = "frozen"
    FINE_TUNED = "fine-tuned"


class Head(NamedTuple):
    outputs: dict[str, Value]
    targets: list[Value]
    """The inputs that only the loss has."""
    loss: Value


class Recipe(Protocol):
    description: Description
    augmentation: Augmentation
    batch_size: int
    learning_rate: float
    steps: int
    """By default."""
    stages: int
    """Those of a backbone from scratch."""
    kept_views: int
    """If not 0, each image has only so many views, whose features are computed once and kept."""

    def features(self, maps: list[Value]) -> list[Value]:
        """What the head needs of the backbone. This has no weights."""

    def head(self, graph: Graph, features: list[Value]) -> Head: ...

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> list[Array]:
        """An array for each of the head's targets."""

    def merit(self, result: Round) -> tuple[float, ...]:
        """The model keeps the weights of the round with the most."""


def typical_size(examples: Sequence[Example]) -> tuple[float, float]:
    """The median width and height."""
    return median(each.width for each in examples), median(each.height for each in examples)
