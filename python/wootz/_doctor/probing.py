"""Runs a probe of `child` in a process of its own, and tells how far it got."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from wootz._doctor.child.progress import MARK

# The first import of TensorFlow, and the first compilation of the shaders, are slow on a busy machine.
SECONDS = {"cpu": 60, "gpus": 60, "native": 180, "tensorflow": 300}

# The child imports what this process would, and nothing from the working folder.
_START = """
import sys
is_started_by_pth = "wootz" in sys.modules
sys.path[:] = sys.argv[3:]
from wootz._doctor.child import main
main(sys.argv[1], sys.argv[2].split(), is_started_by_pth)
"""

# These would silence the warnings that we read, or have the child overwrite the user's files.
_WITHHELD = ("TF_CPP_MIN_LOG_LEVEL", "WOOTZ_REPORT", "_WOOTZ_DUMP")

_LONGEST_QUOTATION = 500


@dataclasses.dataclass
class Outcome:
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)
    # What Wootz said during each step.
    warnings: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    last_step: str = "starting Python"
    failure: str = ""  # A sentence about the last step, if the probe did not end well.


def probe(name: str, devices: Sequence[str] = (), **settings: str) -> Outcome:
    command = [sys.executable, "-c", _START, name, " ".join(devices), *sys.path]
    inherited = {variable: value for variable, value in os.environ.items() if variable not in _WITHHELD}
    status, output = _run(command, inherited | settings, SECONDS[name])

    outcome = Outcome()
    error = ""
    last_words: list[str] = []
    for line in output.splitlines():
        if line.startswith(MARK):
            message = _parse(line)
            outcome.facts |= message.get("facts", {})
            error = message.get("error", error)
            if "step" in message:
                outcome.last_step, last_words = message["step"], []
        elif line.startswith("Wootz: "):
            outcome.warnings.setdefault(outcome.last_step, []).append(line.removeprefix("Wootz: "))
        elif line.strip():
            last_words.append(line.strip())

    if status != 0 or "is_complete" not in outcome.facts:
        ending = "failed" if error else _ending(status, SECONDS[name])
        cause = (
            " ".join(error.split())[:_LONGEST_QUOTATION] or " ".join(last_words[-3:])[-_LONGEST_QUOTATION:]
        )
        outcome.failure = f"{outcome.last_step} {ending}: {cause}".removesuffix(": ")
    return outcome


def _run(command: list[str], environment: dict[str, str], seconds: float) -> tuple[int | None, str]:
    """The status is None if the time ran out."""
    child = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    try:
        output, _ = child.communicate(timeout=seconds)
        return child.returncode, output.decode(errors="replace")
    except subprocess.TimeoutExpired as timeout:
        return None, (timeout.output or b"").decode(errors="replace")
    finally:
        child.kill()
        # `subprocess.run` would wait for ever on a process that is stuck inside a driver's call.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.communicate(timeout=2)


def _parse(line: str) -> Any:
    """A process may die in the middle of a line."""
    try:
        return json.loads(line.removeprefix(MARK))
    except ValueError:
        return {}


def _ending(status: int | None, seconds: float) -> str:
    if status is None:
        return f"did not end within {seconds} seconds"
    if status < 0:
        return f"crashed ({signal.strsignal(-status)})"
    return f"ended the process with status {status}"
