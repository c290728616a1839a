"""Scores a model's outputs against the truth, a batch at a time, in memory that does not grow."""

import heapq
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from wootz._images.examples import Boxes, Example, Floats, Skipped, Task
from wootz._images.results import ClassFigures, Evaluation, Finding, Mistake
from wootz._images.suppression import DEFAULT_CONFIDENCE, Detections, detect, overlaps

MOST_MISTAKES = 24

_LEAST_CONFIDENCE = 0.01
_MATCHING_IOU = 0.5
# Detections are counted by their confidence to four decimals, so none has to be kept.
_LEVELS = 10_000
_RECALLS = np.arange(101) / 100
_NO_BOXES = Boxes(np.empty((0, 4), np.float32), np.empty(0, np.int32), np.empty(0, bool))


class Scorer(Protocol):
    def add(self, examples: Sequence[Example], outputs: Sequence[Floats]) -> None:
        """`outputs` are the model's, for a batch of those examples."""

    def result(self, skipped: list[Skipped]) -> Evaluation: ...


def scorer(task: Task, labels: Sequence[str]) -> Scorer:
    return _ClassifierScorer(labels) if task == "classifier" else _DetectorScorer(labels)


class _WorstMistakes:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Mistake]] = []
        self._offers = 0

    def offer(self, badness: float, describe: Callable[[], Mistake]) -> None:
        """Of equally bad ones, the earlier stay."""
        self._offers += 1
        if len(self._heap) < MOST_MISTAKES:
            heapq.heappush(self._heap, (badness, -self._offers, describe()))
        elif badness > self._heap[0][0]:
            heapq.heapreplace(self._heap, (badness, -self._offers, describe()))

    def worst_first(self) -> list[Mistake]:
        return [mistake for _, _, mistake in sorted(self._heap, reverse=True)]


class _ClassifierScorer:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._confusion = np.zeros((len(labels), len(labels)), np.int64)
        self._mistakes = _WorstMistakes()

    def add(self, examples: Sequence[Example], outputs: Sequence[Floats]) -> None:
        probabilities = np.nan_to_num(outputs[0])
        truths = np.array([example.label for example in examples], np.intp)
        guesses = probabilities.argmax(axis=1)
        np.add.at(self._confusion, (truths, guesses), 1)
        for row in np.flatnonzero(guesses != truths).tolist():
            guess = Finding(self._labels[guesses[row]], float(probabilities[row, guesses[row]]))
            self._mistakes.offer(guess.confidence, partial(self._mistake, examples[row], guess))

    def _mistake(self, example: Example, guess: Finding) -> Mistake:
        return Mistake(example.path, [Finding(self._labels[example.label], 1.0)], [guess])

    def result(self, skipped: list[Skipped]) -> Evaluation:
        confusion = self._confusion.copy()
        counts = confusion.diagonal().tolist(), confusion.sum(axis=1).tolist(), confusion.sum(axis=0).tolist()
        classes = [
            ClassFigures(label, count, _ratio(right, guessed), _ratio(right, count))
            for label, right, count, guessed in zip(self._labels, *counts, strict=True)
        ]
        images = int(confusion.sum())
        accuracy = _ratio(int(confusion.trace()), images) or 0.0
        mistakes = self._mistakes.worst_first()
        return Evaluation("classifier", images, accuracy, classes, confusion, [], mistakes, skipped)


class _DetectorScorer:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._images = 0
        self._boxes = np.zeros(len(labels), np.int64)
        self._right = np.zeros((len(labels), _LEVELS + 1), np.int32)
        self._wrong = np.zeros((len(labels), _LEVELS + 1), np.int32)
        self._mistakes = _WorstMistakes()

    def add(self, examples: Sequence[Example], outputs: Sequence[Floats]) -> None:
        for example, scores, boxes in zip(examples, *outputs, strict=True):
            self._add_image(
                example, detect(scores, boxes, (example.width, example.height), _LEAST_CONFIDENCE)
            )

    def _add_image(self, example: Example, found: Detections) -> None:
        truth = example.boxes or _NO_BOXES
        wanted = truth.classes[~truth.ignored]
        right, wrong = _judge(found, truth)
        levels = _level_of(found.scores)
        self._images += 1
        np.add.at(self._boxes, wanted, 1)
        np.add.at(self._right, (found.classes[right], levels[right]), 1)
        np.add.at(self._wrong, (found.classes[wrong], levels[wrong]), 1)

        shown = found.scores >= DEFAULT_CONFIDENCE
        missed = len(wanted) - int(right[shown].sum())
        if errors := missed + int(wrong[shown].sum()):
            self._mistakes.offer(errors, partial(self._mistake, example.path, truth, found.select(shown)))

    def _mistake(self, path: str, truth: Boxes, found: Detections) -> Mistake:
        certain = Detections(truth.corners, truth.classes.astype(np.intp), np.ones_like(truth.corners[:, 0]))
        wanted = certain.select(~truth.ignored)
        return Mistake(path, wanted.findings(self._labels), found.findings(self._labels))

    def result(self, skipped: list[Skipped]) -> Evaluation:
        shown = slice(round(DEFAULT_CONFIDENCE * _LEVELS), None)
        classes, curves = [], []
        for label, count, right, wrong in zip(
            self._labels, self._boxes.tolist(), self._right, self._wrong, strict=True
        ):
            hits, false_alarms = int(right[shown].sum()), int(wrong[shown].sum())
            average, curve = _average_precision(right[::-1], wrong[::-1], count)
            precision, recall = _ratio(hits, hits + false_alarms), _ratio(hits, count)
            classes.append(ClassFigures(label, count, precision, recall, average))
            curves.append(curve)
        averages = [each.ap50 for each in classes if each.ap50 is not None]
        mean = _ratio(sum(averages), len(averages)) or 0.0
        mistakes = self._mistakes.worst_first()
        return Evaluation("detector", self._images, mean, classes, None, curves, mistakes, skipped)


def _level_of(scores: Floats) -> NDArray[np.intp]:
    return np.asarray(scores.astype(np.float64).clip(0, 1) * _LEVELS, np.intp)


def _judge(found: Detections, truth: Boxes) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Returns which detections are right, and which are wrong, by Pascal VOC's rules.

    Each claims the box of its class that it overlaps most. Only the first claim to a box is right, and a
    claim to an ignored box is neither.
    """
    right = np.zeros(len(found.scores), bool)
    if not len(truth.classes):
        return right, ~right
    overlap = overlaps(found.corners, truth.corners) * np.equal.outer(found.classes, truth.classes)
    claimed = overlap.argmax(axis=1)
    is_close = overlap.max(axis=1) >= _MATCHING_IOU
    is_excused = is_close & truth.ignored[claimed]
    claimants = np.flatnonzero(is_close & ~is_excused)
    _, firsts = np.unique(claimed[claimants], return_index=True)
    right[claimants[firsts]] = True
    return right, ~right & ~is_excused


def _average_precision(
    right: NDArray[np.int32], wrong: NDArray[np.int32], boxes: int
) -> tuple[float | None, Floats]:
    """VOC's all-points AP and its curve, from the counts at each level of confidence, the highest first."""
    if not boxes:
        return None, np.zeros(len(_RECALLS), np.float32)
    gains = right > 0
    hits, false_alarms = right.cumsum()[gains], wrong.cumsum()[gains]
    # The precision at a recall is the best that any recall as high or higher has.
    precisions = np.maximum.accumulate((hits / (hits + false_alarms))[::-1])[::-1]
    curve = np.append(precisions, 0)[np.searchsorted(hits / boxes, _RECALLS)]
    return float(precisions @ right[gains]) / boxes, curve.astype(np.float32)


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
