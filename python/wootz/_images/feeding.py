"""The batches of a run. Each follows from the seed and its step alone, so a resumed run gets the same."""

import functools
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wootz._arrays import Array
from wootz._images import preparation
from wootz._images.batches import ahead, chunks
from wootz._images.decoding import Unreadable
from wootz._images.examples import Example, Floats, Skipped
from wootz._images.feature_file import FeatureFile
from wootz._images.preparation import View
from wootz._images.recipe import Recipe
from wootz._model import Model, as_list

_EXTRACTED_AT_ONCE = 8  # More are no faster, and take more memory.


class Batch(NamedTuple):
    """Empty if none of its images could be read."""

    examples: list[Example]
    inputs: list[Array]
    targets: list[Array]


class _Pick(NamedTuple):
    example: Example
    number: int
    """Of this view of this image, among all of the run."""
    is_augmented: bool


class _Prepared(NamedTuple):
    picks: list[_Pick]
    kept: list[Floats | None]
    pixels: Floats | None
    """Of the picks that have no kept features."""
    targets: list[Array]


class Feeder:
    def __init__(
        self,
        recipe: Recipe,
        training: Sequence[Example],
        validation: Sequence[Example],
        seed: int,
        extractor: Model | None,
        features: FeatureFile | None,
    ) -> None:
        self._recipe, self._training, self._validation, self._seed = recipe, training, validation, seed
        self._extractor, self._features = extractor, features
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)
        self.unreadable: dict[str, Skipped] = {}
        """Images whose headers were sound, but not their pixels."""

    def training(self, steps: Iterable[int]) -> Generator[Batch, None, None]:
        return self._batches(map(self._picks_of, steps))

    def validation(self) -> Generator[Batch, None, None]:
        picks = [_Pick(each, number, False) for number, each in enumerate(self._validation)]
        return self._batches(chunks(picks, self._recipe.batch_size))

    def unreadable_in_validation(self) -> list[Skipped]:
        return [self.unreadable[each.path] for each in self._validation if each.path in self.unreadable]

    def _shuffle(self, epoch: int) -> NDArray[np.int64]:
        return np.random.default_rng([self._seed, epoch]).permutation(len(self._training))

    def _picks_of(self, step: int) -> list[_Pick]:
        """Batches run on from one epoch into the next, so that all have one size."""
        count, size, views = len(self._training), self._recipe.batch_size, self._recipe.kept_views
        picks = []
        for position in range(step * size, (step + 1) * size):
            epoch, place = divmod(position, count)
            index, view = int(self._order(epoch)[place]), epoch % views if views else epoch
            number = len(self._validation) + view * count + index
            picks.append(_Pick(self._training[index], number, view > 0 or not views))
        return picks

    def _batches(self, jobs: Iterable[Sequence[_Pick]]) -> Generator[Batch, None, None]:
        with closing(ahead(self._prepare, jobs)) as prepared:
            for each in prepared:
                inputs = self._inputs(each) if each.picks else []
                yield Batch([pick.example for pick in each.picks], inputs, each.targets)

    def _prepare(self, wanted: Sequence[_Pick]) -> _Prepared:
        """On a thread of its own."""
        picks, views, kept, images, image_views = [], [], [], [], []
        for pick in wanted:
            features = self._features.read(pick.number) if self._features else None
            view = View()
            if features is None:
                if pick.is_augmented:
                    view = self._recipe.augmentation.draw(self._seed << 64 | pick.number)
                try:
                    images.append(preparation.viewed(pick.example.path, self._recipe.description, view))
                except Unreadable as error:
                    self.unreadable[pick.example.path] = Skipped(pick.example.path, error.reason)
                    continue
                image_views.append(view)
            picks.append(pick)
            views.append(view)
            kept.append(features)
        pixels = preparation.lit(images, image_views) if images else None
        return _Prepared(picks, kept, pixels, self._recipe.targets([each.example for each in picks], views))

    def _inputs(self, prepared: _Prepared) -> list[Array]:
        pixels = prepared.pixels
        if self._extractor and self._features:
            return [_features_of(prepared, self._extractor, self._features)]
        assert pixels is not None
        return as_list(self._extractor.predict(pixels)) if self._extractor else [pixels]


def _features_of(prepared: _Prepared, extractor: Model, file: FeatureFile) -> Floats:
    """Extracts only what the file lacks by now, however early the batch was prepared.

    Features round differently in batches of other sizes, so timing must not choose those.
    """
    rows = list(prepared.kept)
    missing = []
    if prepared.pixels is not None:
        decoded = [at for at, row in enumerate(rows) if row is None]
        for at, pixels in zip(decoded, prepared.pixels, strict=True):
            rows[at] = file.read(prepared.picks[at].number)
            if rows[at] is None:
                missing.append((at, pixels))
    for part in chunks(missing, _EXTRACTED_AT_ONCE):
        places, images = zip(*part, strict=True)
        for at, row in zip(places, extractor.predict(np.stack(images)), strict=True):
            rows[at] = row
            file.write(prepared.picks[at].number, row)
    return np.array(rows)
