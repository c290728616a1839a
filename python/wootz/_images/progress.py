"""Shows a training on stderr: as a live bar on a terminal, and as plain lines anywhere else."""

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO, cast

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from wootz._images.examples import Skipped
from wootz._images.pace import Pace
from wootz._images.phrases import counted, duration_text, metric_name, score_text
from wootz._images.results import Round
from wootz._text import printable

_SECONDS_BETWEEN_FRAMES = 0.25
_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_VALIDATIONS = 1
_SMOOTHED_STEPS = 20
_MOST_NAMED = 20
_BAR_WIDTH = 36


class _Outlet:
    """A stream whose failures are dropped: a training is worth more than its log."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.encoding = getattr(stream, "encoding", None)

    def isatty(self) -> bool:
        with self._forgiving():
            return self._stream.isatty()
        return False

    def write(self, text: str) -> None:
        with self._forgiving():
            self._stream.write(text)

    def flush(self) -> None:
        with self._forgiving():
            self._stream.flush()

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        with contextlib.suppress(OSError, ValueError):
            try:
                yield
            except BrokenPipeError:
                # Python flushes the stream again at exit, and would end with status 120.
                with open(os.devnull, "w") as nothing:  # noqa: PTH123
                    os.dup2(nothing.fileno(), self._stream.fileno())


class Progress:
    """Draws only from within its methods, so that no thread competes with the training."""

    def __init__(self, quiet: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._outlet = None if quiet or sys.stderr is None else _Outlet(sys.stderr)
        self._live = _live_on(self._outlet) if self._outlet else None
        self._device = ""
        self._held: str | None = None  # The latest validation's line, until it is written.
        self.begin("", steps=0, done=0, steps_per_epoch=1)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()
        self._release()

    def note(self, text: str) -> None:
        """Writes a line that stays."""
        self._release()
        self._write(text)

    def skipped(self, items: Sequence[Skipped]) -> None:
        if not items:
            return
        self.note(f"skipped {counted(len(items), 'item')}:")
        for path, reason in items[:_MOST_NAMED]:
            self.note(f"  {path}: {reason}")
        if len(items) > _MOST_NAMED:
            self.note(f"  and {len(items) - _MOST_NAMED:,} more: see the HTML page when the training ends")

    def begin(self, metric: str, steps: int, done: int, steps_per_epoch: float) -> None:
        """`done` of the `steps` were taken before the run was resumed."""
        self._release()
        self._metric, self._steps, self._step, self._steps_per_epoch = metric, steps, done, steps_per_epoch
        self._pace = Pace(steps, done, steps_per_epoch, self._clock())
        self._loss, self._losses = math.nan, 0
        self._score: float | None = None
        self._status_due = self._validation_due = -math.inf

    def step(self, step: int, loss: float, device: str) -> None:
        """`step` counts from 1, and has just ended."""
        now = self._clock()
        self._step, self._device = step, device
        self._pace.stepped(step, now)
        if math.isfinite(self._loss):
            self._losses += 1
            self._loss += (loss - self._loss) / min(self._losses, _SMOOTHED_STEPS)
        else:
            self._loss, self._losses = loss, 1
        self._show(now)

    def validated(self, round: Round, is_best: bool) -> None:
        now = self._clock()
        self._step, self._score = round.step, round.score
        self._pace.validated(round.step, now)
        self._held = self._line(round.loss, is_best)
        if round.step >= self._steps:
            self._status_due = self._validation_due = now
        self._show(now)

    def _show(self, now: float) -> None:
        if self._live:
            if now >= self._status_due:
                self._draw(self._live)
                self._status_due = now + _SECONDS_BETWEEN_FRAMES
        elif self._held and now >= self._validation_due:
            self._release()
            self._validation_due = now + _SECONDS_BETWEEN_VALIDATIONS
            self._status_due = now + _SECONDS_BETWEEN_LINES
        elif now >= self._status_due:
            self._write(self._line(self._loss))
            self._status_due = now + _SECONDS_BETWEEN_LINES

    def _draw(self, live: Live) -> None:
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            Text(self._epoch(), style="bold"),
            ProgressBar(self._steps, self._step, width=_BAR_WIDTH, complete_style="cyan"),
            Text(self._time_left()),
        )
        live.update(Group(bar, Text(printable(self._figures(self._loss)))), refresh=live.is_started)
        if not live.is_started:
            live.start(refresh=True)
            live.console.show_cursor()  # A kill would leave it hidden.

    def _release(self) -> None:
        line, self._held = self._held, None
        if line:
            self._write(line)

    def _write(self, line: str) -> None:
        if self._live:
            self._live.console.print(Text(printable(line)), soft_wrap=True)
        elif self._outlet:
            self._outlet.write(printable(line) + "\n")
            self._outlet.flush()

    def _line(self, loss: float, is_best: bool = False) -> str:
        return f"{self._epoch()}, {self._figures(loss, is_best)}, {self._time_left()}"

    def _epoch(self) -> str:
        # Rounded first, so that 7 steps at 7/3 for each epoch are never 3.0000000000000004 epochs.
        epoch, epochs = (
            math.ceil(round(each / self._steps_per_epoch, 6)) for each in (self._step, self._steps)
        )
        return f"epoch {epoch}/{epochs}"

    def _figures(self, loss: float, is_best: bool = False) -> str:
        figures = [f"step {self._step}/{self._steps}", f"loss {loss:#.4g}"]
        if self._score is not None:
            score = f"validation {metric_name(self._metric)} {score_text(self._metric, self._score)}"
            figures.append(f"{score} (best)" if is_best else score)
        if self._device:
            figures.append(f"on {self._device}")
        return ", ".join(figures)

    def _time_left(self) -> str:
        seconds = self._pace.seconds_left()
        return "time left not yet known" if seconds is None else f"{duration_text(seconds)} left"


def _live_on(outlet: _Outlet) -> Live | None:
    # The stream decides, and not rich, which would draw into a pipe under FORCE_COLOR.
    if not outlet.isatty():
        return None
    console = Console(file=cast(TextIO, outlet), force_terminal=True, force_jupyter=False)
    if not console.is_interactive:
        return None
    return Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
