"""The training loop: steps, validation, early stopping and checkpoints."""

import contextlib
import math
import time
from collections.abc import Callable
from statistics import fmean

from wootz._images import interrupts, scoring
from wootz._images.checkpoint import Checkpoint, State
from wootz._images.feeding import Feeder
from wootz._images.progress import Progress
from wootz._images.recipe import Recipe
from wootz._images.results import Evaluation, Round
from wootz._model import Model, as_list

ROUNDS = 20
PATIENCE = 6
"""Rounds in which neither the validation's score nor its loss is the best so far."""
CHECKPOINT_SECONDS = 30


class Loop:
    def __init__(
        self,
        recipe: Recipe,
        model: Model,
        feeder: Feeder,
        state: State,
        checkpoint: Checkpoint,
        progress: Progress,
    ) -> None:
        self._recipe, self._model, self._feeder = recipe, model, feeder
        self._state, self._checkpoint, self._progress = state, checkpoint, progress
        self._saved = time.monotonic()
        self._began = self._saved - state.seconds
        self._is_interrupted: Callable[[], bool] = lambda: False
        self._best_validation: Evaluation | None = None  # A checkpoint does not keep it.
        feeder.unreadable.update((each.path, each) for each in state.unreadable)

    def run(self, steps: int, stops_early: bool) -> Evaluation:
        """Leaves the model with the best round's weights, and returns that round's validation."""
        state, interval = self._state, math.ceil(steps / ROUNDS)
        batches = self._feeder.training(range(state.position, steps))
        with interrupts.deferred() as self._is_interrupted, contextlib.closing(batches):
            while True:
                if state.losses and (state.position % interval == 0 or state.position == steps):
                    self._end_round()
                if state.position == steps or (stops_early and has_stalled(state.rounds)):
                    break
                batch = next(batches)
                if batch.examples:
                    self._note_loss(self._model.train(*batch.inputs, *batch.targets))
                state.position += 1
                self._pause()
            self._save()
        if state.best is None:
            raise ValueError(f"none of the images for training could be read: {self._first_unreadable()}")
        for name, weight in state.best[1].items():
            self._model.set_weight(name, weight)
        return self._best_validation or self._validate()[1]

    def _validate(self) -> tuple[float, Evaluation]:
        """Returns the loss too."""
        description = self._recipe.description
        scorer, total, count = scoring.scorer(description.task, description.labels), 0.0, 0
        with contextlib.closing(self._feeder.validation()) as batches:
            for batch in batches:
                if batch.examples:
                    scorer.add(batch.examples, as_list(self._model.predict(batch.inputs)))
                    total += self._model.evaluate(*batch.inputs, *batch.targets) * len(batch.examples)
                    count += len(batch.examples)
                self._pause()
        if not count:
            raise ValueError(f"none of the images for validation could be read: {self._first_unreadable()}")
        return total / count, scorer.result(self._feeder.unreadable_in_validation())

    def _first_unreadable(self) -> str:
        return ": ".join(next(iter(self._feeder.unreadable.values())))

    def _note_loss(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} at step {self._state.position + 1}")
        self._state.losses.append(loss)
        self._progress.step(self._state.position + 1, loss, self._model.device)

    def _end_round(self) -> None:
        state, merit = self._state, self._recipe.merit
        loss, evaluation = self._validate()
        result = Round(
            state.position, fmean(state.losses), loss, evaluation.score, time.monotonic() - self._began
        )
        is_best = state.best is None or merit(result) > merit(state.best[0])
        if is_best:
            weights = {info.name: self._model.get_weight(info.name) for info in self._model.weights}
            state.best, self._best_validation = (result, weights), evaluation
        state.rounds.append(result)
        state.losses = []
        self._progress.validated(result, is_best)

    def _pause(self) -> None:
        """Between two batches, where the state is whole."""
        if self._is_interrupted():
            self._save()
            self._progress.note(f"Stopped after step {self._state.position}. `--resume` goes on from there.")
            raise KeyboardInterrupt
        if time.monotonic() - self._saved >= CHECKPOINT_SECONDS:
            self._save()

    def _save(self) -> None:
        self._state.seconds = time.monotonic() - self._began
        self._state.unreadable = list(self._feeder.unreadable.copy().values())
        self._checkpoint.save(self._model, self._state)
        self._saved = time.monotonic()


def has_stalled(rounds: list[Round]) -> bool:
    earlier, recent = rounds[:-PATIENCE], rounds[-PATIENCE:]
    return (
        bool(earlier)
        and max(each.score for each in recent) <= max(each.score for each in earlier)
        and min(each.validation_loss for each in recent) >= min(each.validation_loss for each in earlier)
    )
