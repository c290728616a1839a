"""Runs a trained model on image files, which are decoded a few batches ahead of it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wootz import _arguments
from wootz._images import batches, decoding, preparation
from wootz._images.description import Description, description_of
from wootz._images.examples import Floats, Skipped
from wootz._images.results import Finding
from wootz._images.suppression import DEFAULT_CONFIDENCE, detect
from wootz._model import Model, as_list

# The activations of a batch, and so the memory, follow its pixels.
_BATCH_PIXELS = 8 * 224 * 224
_LARGEST_BATCH = 256


class Batch(NamedTuple):
    """Some consecutive images, each named by its place among all the paths."""

    read: list[int]
    outputs: list[Floats]
    """The model's, with a row for each image that was read. There are none if no image was."""
    skipped: dict[int, Skipped]


class Predictor:
    def __init__(self, model: Model) -> None:
        self.description = description_of(model)
        _check_outputs(model, self.description)
        self._model = model
        pixels = self.description.width * self.description.height
        self._batch_size = min(max(_BATCH_PIXELS // pixels, 1), _LARGEST_BATCH)

    def run(self, paths: Sequence[str]) -> Iterator[Batch]:
        def decode(places: Sequence[int]) -> tuple[dict[int, NDArray[np.uint8]], dict[int, Skipped]]:
            images, skipped = {}, {}
            for place in places:
                try:
                    images[place] = preparation.fitted(paths[place], self.description)
                except (decoding.Unreadable, decoding.TooLarge) as error:
                    skipped[place] = _skipped(paths[place], error)
            return images, skipped

        with closing(batches.ahead(decode, batches.chunks(range(len(paths)), self._batch_size))) as decoded:
            for images, skipped in decoded:
                pixels = np.array(list(images.values()), np.float32)
                outputs = as_list(self._model.predict(pixels)) if images else []
                for row, place in enumerate(images):
                    if any(np.isnan(output[row]).any() for output in outputs):
                        raise ValueError(f"the model gives NaN for '{paths[place]}'")
                yield Batch(list(images), outputs, skipped)

    def find(
        self, paths: Sequence[str], confidence: float | None = None, top: int | None = None
    ) -> Iterator[tuple[str, list[Finding] | Skipped]]:
        for batch in self.run(paths):
            outcomes: dict[int, list[Finding] | Skipped] = {**batch.skipped}
            for place, *outputs in zip(batch.read, *batch.outputs, strict=True):
                if self.description.task == "classifier":
                    outcomes[place] = self._labels(outputs[0], confidence or 0, top or 1)
                else:
                    least = DEFAULT_CONFIDENCE if confidence is None else confidence
                    outcomes[place] = self._objects(paths[place], outputs, least, top)
            yield from ((paths[place], outcomes[place]) for place in sorted(outcomes))

    def _labels(self, probabilities: Floats, confidence: float, top: int) -> list[Finding]:
        best = np.argsort(-probabilities, kind="stable")[:top]
        return [
            Finding(self.description.labels[index], float(probabilities[index]))
            for index in best
            if probabilities[index] >= confidence
        ]

    def _objects(
        self, path: str, outputs: Sequence[Floats], confidence: float, top: int | None
    ) -> list[Finding] | Skipped:
        try:
            header = decoding.probe(path)
        except (decoding.Unreadable, decoding.TooLarge) as error:
            return _skipped(path, error)
        scores, boxes = outputs
        found = detect(scores, boxes, (header.width, header.height), confidence)
        return found.select(slice(top)).findings(self.description.labels)


def predict(
    model: Model, paths: Sequence[str], *, confidence: float | None = None, top: int | None = None
) -> Iterator[tuple[str, list[Finding] | Skipped]]:
    """Gives each path in order, with its `top` findings of at least that confidence, the best first.

    By default those are a classifier's best label, and all of a detector's boxes from 0.3 up.
    """
    if confidence is not None and not 0 <= confidence <= 1:
        raise ValueError(f"'confidence' is {confidence}, but must be from 0 to 1")
    if top is not None and _arguments.integer(top, "top") < 1:
        raise ValueError(f"'top' is {top}, but must be at least 1")
    return Predictor(model).find(paths, confidence, top)


def _skipped(path: str, error: ValueError) -> Skipped:
    return Skipped(path, error.reason if isinstance(error, decoding.Unreadable) else str(error))


def _check_outputs(model: Model, description: Description) -> None:
    shapes = [info.shape for info in model.outputs]
    if description.task == "classifier":
        wanted, fits = "[batch, classes]", list(map(len, shapes)) == [2]
    else:
        wanted = "[batch, cells, classes] and [batch, cells, 4]"
        fits = list(map(len, shapes)) == [3, 3] and shapes[1][1:] in ((shapes[0][1], 4), (None, 4))
    if not fits:
        given = " and ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"the model gives {given}, but a {description.task} must give {wanted}")
