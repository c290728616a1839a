"""Runs a script or a notebook, and replays each compiled program's first calls on stock TensorFlow.

It exits with 0 if all agree, with 1 if one does not, and with 2 if something could not be checked.
"""

import argparse
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from wootz import _activation, _extras
from wootz._commands.terminal import say
from wootz._verify import script
from wootz._verify.finding import Finding

_AGREED, _DISAGREED, _UNCHECKED = range(3)


def describe(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--stop-after SECONDS] SCRIPT [ARGS ...]"
    parser.add_argument(
        "--stop-after",
        type=float,
        metavar="SECONDS",
        help="interrupt the script once so long has passed since the last call that was worth recording",
    )
    # As one argument, so that not even a `--` is taken from the script.
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT [ARGS ...]",
        help="a .py or .ipynb, and its arguments",
    )


def run(arguments: argparse.Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise ValueError("there is no script to run. See `wootz verify --help`")
    if arguments.stop_after is not None and not 0 < arguments.stop_after < math.inf:
        raise ValueError(f"--stop-after must be a positive number of seconds, not {arguments.stop_after}")
    if _activation._switched_off():
        raise ValueError("WOOTZ=off is set, so nothing would be compiled. Unset it")
    _extras.check("tensorflow", "verifying a script")

    with _exiting_on_termination(), tempfile.TemporaryDirectory(prefix="wootz-verify-") as temporary:
        folder = Path(temporary, "calls").absolute()
        folder.mkdir()
        ending = script.run(Path(words[0]), words[1:], folder, arguments.stop_after)
        # A process that outlives the script then adds nothing to it.
        folder = folder.rename(folder.with_name("closed"))
        if ending.was_stopped:
            say("The script was stopped. What it had recorded by then is checked.")
        kernels = _calls_by_kernel(folder)
        gaps = list(_gaps_in_recording(folder, ending))
        findings = _replay(kernels, Path(temporary), gaps) if kernels else []
    return _report(findings, gaps)


@contextlib.contextmanager
def _exiting_on_termination() -> Iterator[None]:
    """The records hold the user's data and weights, and must not be left behind."""
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _calls_by_kernel(folder: Path) -> list[list[Path]]:
    """src/tensorflow/recorder.h tells what the folder holds."""
    kernels: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*.pb"), key=lambda path: [int(each) for each in path.stem.split("-")]):
        kernels.setdefault(path.stem.rpartition("-")[0], []).append(path)
    return sorted(kernels.values(), key=lambda paths: paths[0].stat().st_mtime_ns)


def _gaps_in_recording(folder: Path, ending: script.Ending) -> Iterator[str]:
    if ending.status != 0 and not ending.was_stopped:
        yield f"the rest of the script, which {_how_it_ended(ending.status)}"
    for note in sorted(folder.glob("*.txt")):
        title, _, reason = note.read_text(encoding="utf-8", errors="replace").rpartition("\n")
        yield f"{title or 'a program'}, from its recorded call {_call_number(note)} on: {reason or 'no room'}"
    if not ending.was_stopped and any(folder.glob("*.part")):
        yield "a call whose process ended while it was being recorded"
    if not any(folder.iterdir()):
        yield "the whole script, which ran no program that Wootz compiled. `wootz doctor` may know why"


def _call_number(path: Path) -> int:
    return int(path.stem.rpartition("-")[2]) + 1


def _how_it_ended(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def _replay(kernels: Sequence[Sequence[Path]], folder: Path, gaps: list[str]) -> list[Finding]:
    total = sum(map(len, kernels))
    say(f"Replaying {_count(total, 'call')} on stock TensorFlow...")
    sys.stdout.flush()
    output = folder / "findings.jsonl"
    settings = {
        name: value for name, value in os.environ.items() if name not in ("WOOTZ_REPORT", "_WOOTZ_DUMP")
    }
    try:
        done = subprocess.run(
            [sys.executable, "-m", "wootz._verify.replay", output],
            input=json.dumps(kernels, default=str),
            env=settings | {"WOOTZ": "off"},
            cwd=folder,  # So that no file of the user's passes for a module.
            capture_output=True,
            text=True,
            errors="replace",
        )
        lines = done.stderr.strip().splitlines()
        last_words = f": {lines[-1]}" if lines and done.returncode > 0 else ""
        trouble = f"the replay {_how_it_ended(done.returncode)}{last_words}" if done.returncode else None
    except KeyboardInterrupt:
        trouble = "the replay was interrupted"
    findings = Finding.read_all(output)
    if missing := total - sum(finding.calls for finding in findings):
        gaps.append(f"{missing} of {_count(total, 'call')}: {trouble}")
    for finding in findings:
        if finding.seconds is None:
            finding.why_untimed = finding.why_untimed or trouble
    return findings


def _report(findings: Sequence[Finding], gaps: Sequence[str]) -> int:
    for finding in findings:
        say("")
        for line in _describe(finding):
            say(line)
    say("")
    for gap in gaps:
        say(f"Not checked: {gap}.")
    if faulty := sum(finding.fault is not None for finding in findings):
        say(f"Wootz DISAGREES with stock TensorFlow in {faulty} of {_count(len(findings), 'program')}.")
        say("Run with WOOTZ=off for now, and report this with what `wootz doctor` prints.")
        return _DISAGREED
    if gaps or any(finding.unchecked for finding in findings):
        say("No disagreement was found, but the check is incomplete." if findings else "Nothing was checked.")
        return _UNCHECKED
    calls = _count(sum(finding.calls for finding in findings), "call")
    say(f"Wootz agrees with stock TensorFlow in {calls} of {_count(len(findings), 'program')}.")
    return _AGREED


def _describe(finding: Finding) -> Iterator[str]:
    work = f"{_count(finding.ops, 'op')}, {_count(finding.calls, 'call')} on the {finding.device.upper()}"
    yield f"{finding.title} ({work})" if finding.device else finding.title
    if finding.largest_difference is not None:
        difference = f"the largest difference is {finding.largest_difference:.1e}"
        if finding.fault:
            yield f"  DISAGREES: {difference}"
            yield f"  the first op that differs is {finding.fault}"
        elif finding.unchecked:
            yield f"  {difference}"
        else:
            yield f"  agrees: {difference}{', which rounding explains' if finding.needed_noise else ''}"
    yield from (f"  not checked: {reason}" for reason in finding.unchecked)
    if finding.seconds:
        stock, ours = finding.seconds
        ratio = format(stock / ours, ".1f" if stock >= ours else ".2g")
        yield f"  speed-up {ratio}x: {ours * 1e3:.2f} ms, and {stock * 1e3:.2f} ms on stock"
    elif finding.why_untimed:
        yield f"  not timed: {finding.why_untimed}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
