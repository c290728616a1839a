"""Classifiers and detectors, trained from folders of images. Needs `pip install "wootz[images]"`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from wootz import _extras

_extras.check_extra("images", "working with images")

from wootz._images import evaluation, prediction  # noqa: E402
from wootz._images.examples import Skipped, Split  # noqa: E402
from wootz._images.options import Options  # noqa: E402
from wootz._images.results import Evaluation, Finding, Training  # noqa: E402
from wootz._model import Model, load  # noqa: E402

__all__ = ["Evaluation", "Finding", "Training", "evaluate", "predict", "train_classifier", "train_detector"]

_Path: TypeAlias = str | os.PathLike[str]


def train_classifier(folder: _Path, output: _Path, **options: Any) -> Training:
    """Trains on a folder with a subfolder for each class. Writes `output`, a .wootz, and a page beside it.

    The options are those of `wootz train`: `backbone`, `fine_tune`, `epochs`, `steps`, `flip`, `seed`,
    `device`, `resume`, `restart` and `quiet`.
    """
    from wootz._images.training import train

    return train("classifier", Path(folder), Path(output), Options(**options))


def train_detector(folder: _Path, output: _Path, **options: Any) -> Training:
    """As `train_classifier`, on images with Create ML, Pascal VOC or COCO annotations."""
    from wootz._images.training import train

    return train("detector", Path(folder), Path(output), Options(**options))


def evaluate(
    model: Model | _Path, folder: _Path, *, split: Split | None = None, device: str = "auto"
) -> Evaluation:
    """Scores a model on the folder's test split, or else its validation split, or else all of it."""
    return evaluation.evaluate(_opened(model, device), Path(folder), split)


def predict(
    model: Model | _Path,
    images: _Path | Iterable[_Path],
    *,
    confidence: float | None = None,
    top: int | None = None,
    device: str = "auto",
) -> list[list[Finding]]:
    """For each image, its `top` classes, or its objects of at least that `confidence`; the surest first.

    An image that cannot be read is an error.
    """
    paths = [os.fspath(each) for each in ([images] if isinstance(images, str | os.PathLike) else images)]
    results = []
    for path, found in prediction.predict(_opened(model, device), paths, confidence=confidence, top=top):
        if isinstance(found, Skipped):
            raise ValueError(f"'{path}' cannot be read: {found.reason}")
        results.append(found)
    return results


def _opened(model: Model | _Path, device: str) -> Model:
    return model if isinstance(model, Model) else load(model, device)
