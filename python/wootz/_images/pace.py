"""How long the rest of a training will take, judged by its recent past."""

import math
from collections import deque

# The window is short both in time and as a share of the run, so that slow first epochs are soon forgotten.
_WINDOW_SECONDS = 20
_WINDOW_SHARE = 0.05
_WINDOW_STEPS = (10, 5000)


class Pace:
    """Times the steps and the validations apart: a window may hold many validations, or none."""

    def __init__(self, steps: int, done: int, steps_per_epoch: float, now: float) -> None:
        self._steps = steps
        self._step = done
        self._latest = now
        fewest, most = _WINDOW_STEPS
        # Steps, with their ends on a clock that stands still in validation. The start is not among them,
        # since the first step also compiles the model.
        self._marks: deque[tuple[int, float]] = deque(
            maxlen=min(max(int(steps * _WINDOW_SHARE), fewest), most)
        )
        self._paused = 0.0
        self._validation_seconds = 0.0
        self._round_steps = steps_per_epoch
        self._round_start = None if done else 0  # A resumed run may begin in the middle of a round.

    def stepped(self, step: int, now: float) -> None:
        self._step, self._latest = step, now
        marks, time = self._marks, now - self._paused
        marks.append((step, time))
        while len(marks) > 2 and time - marks[1][1] > _WINDOW_SECONDS:
            marks.popleft()

    def validated(self, step: int, now: float) -> None:
        self._validation_seconds = now - self._latest
        self._paused += self._validation_seconds
        if self._round_start is not None and step > self._round_start:
            self._round_steps = step - self._round_start
        self._step, self._round_start, self._latest = step, step, now

    def seconds_left(self) -> float | None:
        """If the training does not stop early. None until two steps have ended."""
        validations = math.ceil(max(self._steps - (self._round_start or 0), 0) / self._round_steps)
        validating = validations * self._validation_seconds
        if self._step >= self._steps:
            return validating
        if not self._marks or self._marks[0][0] == self._marks[-1][0]:
            return None
        (first, start), (last, end) = self._marks[0], self._marks[-1]
        return (self._steps - self._step) * (end - start) / (last - first) + validating
