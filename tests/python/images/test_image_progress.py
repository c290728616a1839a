"""What a training shows on stderr, by a clock that the tests move."""

import io
import math
import os
import re
import subprocess
import sys
import threading

import pytest
from support import environment

from wootz._images.examples import Skipped
from wootz._images.pace import Pace
from wootz._images.phrases import duration_text
from wootz._images.progress import Progress
from wootz._images.results import Round

ODD = "[bold]a[/]:smile: \x1b[31m\r\n\u202e\udcff"
ODD_AS_SHOWN = r"[bold]a[/]:smile: \x1b[31m\r\n\u202e\udcff"


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Run:
    def __init__(self, quiet=False):
        self.now = 100.0
        self.progress = Progress(quiet, clock=lambda: self.now)

    def steps(self, first, last, seconds, loss=0.5, device="cpu"):
        for step in range(first, last + 1):
            self.now += seconds
            self.progress.step(step, loss, device)

    def validate(self, step, seconds=0.0, score=0.9, is_best=False):
        self.now += seconds
        self.progress.validated(Round(step, 0.25, 0.3, score, self.now), is_best)


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("TTY_INTERACTIVE", raising=False)


def test_a_pipe_gets_the_first_step_each_validation_and_a_line_every_ten_seconds(capsys):
    run = Run()
    with run.progress as progress:
        progress.begin("accuracy", 100, 0, 25)
        run.steps(1, 25, 0.5)
        run.validate(25, seconds=2, is_best=True)
        run.steps(26, 50, 0.5)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.split("\n") == [
        "epoch 1/4, step 1/100, loss 0.5000, on cpu, time left not yet known",
        "epoch 1/4, step 21/100, loss 0.5000, on cpu, 40 s left",
        "epoch 1/4, step 25/100, loss 0.2500, validation accuracy 90.00% (best), on cpu, 44 s left",
        "epoch 2/4, step 45/100, loss 0.5000, validation accuracy 90.00%, on cpu, 34 s left",
        "",
    ]


@pytest.mark.parametrize("steps", [1000, 5000], ids=["to the end", "stopped early"])
def test_quick_rounds_give_a_line_a_second_and_always_the_last(capsys, steps):
    run = Run()
    with run.progress as progress:
        progress.begin("map50", steps, 0, 5)
        for step in range(5, 1001, 5):
            run.steps(step - 4, step, 0.0035)
            run.validate(step, score=step / 2000)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 6  # The first step, the validations at 0, 1, 2 and 3 s, and the last.
    assert f"step 1000/{steps}, loss 0.2500, validation mAP@0.5 0.500" in lines[-1]


def test_a_note_follows_the_validation_before_it(capsys):
    run = Run()
    with run.progress as progress:
        progress.begin("accuracy", 10, 0, 1)
        for step in (1, 2):
            run.steps(step, step, 0.01)
            run.validate(step)
        progress.note("stopped early")
    *_, validation, note = capsys.readouterr().err.splitlines()
    assert (validation[:20], note) == ("epoch 2/10, step 2/1", "stopped early")


def test_the_loss_is_smoothed_and_recovers_from_nan(capsys):
    run = Run()
    run.progress.begin("accuracy", 10, 0, 10)
    for step, loss in enumerate([4, 2, math.nan, 1, math.inf, 5], 1):
        run.steps(step, step, 10, loss)
    shown = re.findall(r"loss (\S+),", capsys.readouterr().err)
    assert shown == ["4.000", "3.000", "nan", "1.000", "inf", "5.000"]


def estimates(steps, done, round_steps, step_seconds, validation_seconds):
    """For each step: the time left by the estimate, and in truth."""
    now, seen = 0.0, {}
    pace = Pace(steps, done, round_steps, now)
    for step in range(done + 1, steps + 1):
        now += step_seconds(step)
        pace.stepped(step, now)
        seen[step] = pace.seconds_left(), now
        if step % round_steps == 0 or step == steps:
            now += validation_seconds(step)
            pace.validated(step, now)
    assert pace.seconds_left() == 0
    return {step: (estimate, now - then) for step, (estimate, then) in seen.items()}


@pytest.mark.parametrize(
    ("done", "step_seconds", "validation_seconds", "right_from"),
    [
        pytest.param(0, lambda _: 0.01, lambda _: 5, 101, id="long validations"),
        pytest.param(0, lambda step: 30 if step == 1 else 0.1, lambda _: 0, 2, id="compiling"),
        pytest.param(690, lambda _: 0.1, lambda _: 2, 701, id="resumed"),
        pytest.param(0, lambda n: 1 if n <= 100 else 0.002, lambda n: 9 if n == 100 else 1, 201, id="cached"),
        pytest.param(0, lambda step: 1 if step <= 500 else 5, lambda _: 0, 505, id="slowing"),
    ],
)
def test_time_left(done, step_seconds, validation_seconds, right_from):
    seen = estimates(1050, done, 100, step_seconds, validation_seconds)
    estimated, true = zip(*(seen[step] for step in range(right_from, 1051)), strict=True)
    assert estimated == pytest.approx(true)


def test_durations():
    assert [duration_text(each) for each in (0.2, 59.6, 3725)] == ["0 s", "1 min 0 s", "1 h 2 min"]


def test_skipped_files_are_counted_and_named_as_text(capsys):
    progress = Progress(quiet=False)
    progress.skipped([])
    progress.skipped([Skipped(ODD, "it is empty")] * 23)
    first, *named, last = capsys.readouterr().err.splitlines()
    assert first == "skipped 23 items:"
    assert named == [f"  {ODD_AS_SHOWN}: it is empty"] * 20
    assert "3 more" in last and "page" in last


def test_a_terminal_gets_a_bar_a_few_times_a_second_from_no_thread(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    threads, run = set(threading.enumerate()), Run()
    with pytest.raises(KeyboardInterrupt), run.progress as progress:
        progress.begin("accuracy", 4096, 0, 512)
        run.steps(1, 512, 1 / 256, device="[red]gpu")
        run.validate(512)
        run.steps(513, 1024, 1 / 256, device="[red]gpu")
        frames = terminal.getvalue().count("epoch")
        progress.note(ODD)
        assert set(threading.enumerate()) <= threads
        assert terminal.getvalue().rfind("\x1b[?25h") > terminal.getvalue().rfind("\x1b[?25l")  # The cursor.
        raise KeyboardInterrupt
    assert sys.stderr is terminal
    assert 16 <= frames <= 17
    for fact in ("epoch 2/8", "━", "step 961/4096, loss 0.5000", "90.00%, on [red]gpu", "12 s left"):
        assert fact in terminal.getvalue()
    assert ODD_AS_SHOWN in terminal.getvalue()


@pytest.mark.parametrize(("quiet", "term"), [(True, "xterm"), (False, "dumb")])
def test_no_bar_when_quiet_or_on_a_dumb_terminal(monkeypatch, quiet, term):
    monkeypatch.setenv("TERM", term)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    run = Run(quiet)
    with run.progress as progress:
        progress.note("hello")
        progress.begin("accuracy", 1, 0, 1)
        run.steps(1, 1, 1)
        run.validate(1)
    assert terminal.getvalue().count("\n") == (0 if quiet else 3)
    assert "\x1b" not in terminal.getvalue()


def test_a_terminal_that_goes_away_does_not_end_the_training(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    run = Run()
    with run.progress as progress:
        progress.begin("accuracy", 4, 0, 4)
        run.steps(1, 2, 1)
        terminal.close()
        run.steps(3, 4, 1)
        run.validate(4)
    assert sys.stderr is terminal


def test_a_closed_pipe_does_not_end_the_training_or_change_its_status():
    script = """
from wootz._images.progress import Progress
with Progress(quiet=False) as progress:
    progress.begin("accuracy", 2, 0, 1)
    progress.step(1, 0.5, "cpu")
    progress.note("more")
print("finished")
"""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        command = [sys.executable, "-c", script]
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=pipe, text=True, env=environment())
    assert (ended.returncode, ended.stdout) == (0, "finished\n")
