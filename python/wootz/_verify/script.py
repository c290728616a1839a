"""Runs the user's script or notebook, with the plugin recording into a folder."""

import contextlib
import dataclasses
import importlib.util
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from wootz._verify import notebook

_POLL_SECONDS = 0.1

# For a script that has been told to stop, and may be saving its work.
_GRACE_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Ending:
    status: int  # Negative for a signal.
    was_stopped: bool  # By Ctrl-C, or because nothing new was being recorded.


def run(script: Path, arguments: Sequence[str], folder: Path, stop_after: float | None) -> Ending:
    settings = {**os.environ, "_WOOTZ_DUMP": str(folder)}
    command, place = [sys.executable, "--", str(script)], None
    if script.suffix.lower() == ".ipynb":
        _check_notebook(script)
        # As in Jupyter, it runs in its own folder, and a plot does not wait to be closed.
        command, place = [sys.executable, "-m", notebook.__name__, str(script.absolute())], script.parent
        settings.setdefault("MPLBACKEND", "agg")
    else:
        script.open("rb").close()

    with (
        _noting_interrupts() as interrupts,
        subprocess.Popen([*command, *arguments], env=settings, cwd=place) as process,
    ):
        try:
            if stop_after is not None and _falls_quiet(process, folder, stop_after):
                interrupts.append(signal.SIGINT)
                process.send_signal(signal.SIGINT)
                if not _ends_within(process, _GRACE_SECONDS):
                    return Ending(-signal.SIGKILL, was_stopped=True)
            status = process.wait()
        finally:
            process.kill()
    return Ending(status, bool(interrupts) and status in (0, -signal.SIGINT, 128 + signal.SIGINT))


def _check_notebook(path: Path) -> None:
    notebook.read_cells(path)
    if importlib.util.find_spec("IPython") is None:
        command = f"{shlex.quote(sys.executable)} -m pip install ipython"
        raise ModuleNotFoundError(f"running a notebook needs IPython. Install it with: {command}")


@contextlib.contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    """The terminal sends Ctrl-C to the script as well, which decides what comes of it."""
    interrupts: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, before)


def _falls_quiet(process: "subprocess.Popen[bytes]", folder: Path, seconds: float) -> bool:
    """Waits until no call has been recorded for so long, or until the script ends.

    That counts only once a program has had its third call. Those that run once, as initializers do, may come
    long before the training.
    """
    files: set[Path] = set()
    changed = time.monotonic()
    while not _ends_within(process, _POLL_SECONDS):
        before, files = files, set(folder.iterdir())
        has_begun = any(file.stem.endswith("-2") or file.suffix == ".txt" for file in files)
        if files != before or not has_begun or any(file.suffix == ".part" for file in files):
            changed = time.monotonic()
        elif time.monotonic() - changed >= seconds:
            return True
    return False


def _ends_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
