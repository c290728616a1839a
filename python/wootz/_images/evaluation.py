"""Measures a trained model on a folder of labelled images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wootz._images import folders, listing, scoring
from wootz._images.description import description_of
from wootz._images.examples import Example, Split
from wootz._images.phrases import listed
from wootz._images.prediction import Predictor
from wootz._images.results import Evaluation
from wootz._model import Model

_BY_PREFERENCE: tuple[Split, ...] = ("test", "validation", "train")


def evaluate(model: Model, folder: Path, split: Split | None = None) -> Evaluation:
    """By default on the folder's test split, or else its validation split, or else all of it."""
    return evaluate_split(model, folder, split)[1]


def evaluate_split(model: Model, folder: Path, split: Split | None = None) -> tuple[str, Evaluation]:
    """`evaluate`, with the name of the split that it used: "all" for a folder that is not split."""
    if split is not None and split not in _BY_PREFERENCE:
        raise ValueError(f"'split' is {split!r}, but must be 'train', 'validation' or 'test'")
    description = description_of(model)
    dataset = folders.read(folder, description.task)
    chosen = split or next((each for each in _BY_PREFERENCE if each in dataset.splits), "train")
    if chosen not in dataset.splits:
        others = [each for each in dataset.splits if dataset.splits.keys() != {"train"}]
        cause = f"it has {' and '.join(others)}" if others else "it is not split"
        raise ValueError(f"'{folder}' has no {chosen} images: {cause}")

    examples = dataset.splits[chosen]
    used = {index for example in examples for index in example.wanted_classes()}
    if not used:
        raise ValueError(f"'{folder}' has no box among its {chosen} images, so there is nothing to measure")
    places = {listing.composed(label): place for place, label in enumerate(description.labels)}
    renumbering = [places.get(listing.composed(label), -1) for label in dataset.labels]
    if unknown := [dataset.labels[index] for index in sorted(used) if renumbering[index] < 0]:
        raise ValueError(
            f"'{folder}' has classes that the model lacks: {listed(unknown)}. "
            f"The model's are {listed(description.labels)}"
        )

    result = evaluate_examples(model, [_renumbered(example, renumbering) for example in examples])
    name = "all" if split is None and chosen == "train" else chosen
    return name, replace(result, skipped=[*dataset.skipped, *result.skipped])


def evaluate_examples(model: Model, examples: Sequence[Example]) -> Evaluation:
    """The examples' classes index the model's labels. An image that cannot be decoded is skipped."""
    predictor = Predictor(model)
    scorer = scoring.scorer(predictor.description.task, predictor.description.labels)
    skipped = []
    for batch in predictor.run([example.path for example in examples]):
        skipped += list(batch.skipped.values())
        if batch.read:
            scorer.add([examples[place] for place in batch.read], batch.outputs)
    if skipped and len(skipped) == len(examples):
        raise ValueError(f"no image can be read. The first is '{skipped[0].path}': {skipped[0].reason}")
    return scorer.result(skipped)


def _renumbered(example: Example, renumbering: Sequence[int]) -> Example:
    if example.boxes is None:
        return replace(example, label=renumbering[example.label])
    classes = np.array([renumbering[index] for index in example.boxes.classes], np.int32)
    return replace(example, boxes=example.boxes._replace(classes=classes))
