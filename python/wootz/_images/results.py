"""What prediction, evaluation and training give."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wootz._images.examples import Floats, Skipped, Task


class Finding(NamedTuple):
    """A class of an image, or an object in it."""

    label: str
    confidence: float
    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, in pixels of the upright image."""


class ClassFigures(NamedTuple):
    label: str
    count: int  # type: ignore[assignment]
    """Its images, or its boxes."""
    precision: float | None
    """None where there is nothing to divide by, as for the two below."""
    recall: float | None
    ap50: float | None = None
    """For a detector."""


class Mistake(NamedTuple):
    path: str
    truth: list[Finding]
    found: list[Finding]


@dataclass(frozen=True)
class Evaluation:
    task: Task
    images: int
    score: float
    """Accuracy, or mAP at an IoU of 0.5."""
    classes: list[ClassFigures]
    confusion: NDArray[np.int64] | None = field(repr=False)
    """A classifier's: a row for each true class, and a column for each predicted one."""
    curves: list[Floats] = field(repr=False)
    """A detector's: for each class, the precision at recalls of 0, 0.01 ... 1."""
    mistakes: list[Mistake] = field(repr=False)
    """The worst few, the worst first."""
    skipped: list[Skipped] = field(repr=False)

    @property
    def metric(self) -> str:
        return metric_of(self.task)


def metric_of(task: Task) -> str:
    return "accuracy" if task == "classifier" else "map50"


class Round(NamedTuple):
    """Some steps of training, and the validation after them."""

    step: int
    loss: float
    """The mean over those steps."""
    validation_loss: float
    score: float
    seconds: float
    """Since the training began, without the time for which it was stopped."""


@dataclass(frozen=True)
class Training:
    model: Path
    report: Path
    """The HTML page."""
    network: str
    """In words, such as "timm/resnet18.a1_in1k, frozen, at 224x224"."""
    device: str
    images: int
    """Those that were trained on."""
    rounds: list[Round] = field(repr=False)
    best: Round
    """The round whose weights the model has."""
    stopped_early: bool
    validation: Evaluation
    test: Evaluation | None
    """On the folder's own test split, which neither training nor early stopping saw."""
    skipped: list[Skipped] = field(repr=False)
