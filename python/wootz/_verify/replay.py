"""The process that checks and times recorded calls: `python -m` this, with WOOTZ=off.

It takes the file to add findings to, and reads the paths of the calls, a list for each kernel, as JSON.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from wootz._verify import timing
from wootz._verify.call import Call
from wootz._verify.finding import Finding
from wootz._verify.search import Search, UndecidedError


def verify(kernels: Sequence[Sequence[Path]], output: Path) -> None:
    # Verdicts come first, so that they are there if the timing is cut short.
    checked = [pair for paths in kernels for pair in _check_kernel(paths, output)]
    for finding, path in checked:
        try:
            finding.seconds = timing.measure(path)
        except Exception as error:
            finding.why_untimed = _cause_of(error)
        finding.append_to(output)


def _check_kernel(paths: Sequence[Path], output: Path) -> list[tuple[Finding, Path]]:
    """Returns a finding for each device, with the call to time: the last that has the first one's shapes."""
    findings: dict[str, Finding] = {}
    latest: dict[tuple[str, object], Path] = {}
    to_time: dict[str, Path] = {}
    # The last call with each set of shapes has the most state, and is the one to look into.
    for number, path in reversed(list(enumerate(paths, 1))):
        try:
            call = Call.read(path)
        except Exception as error:
            reason = f"its record cannot be read: {_cause_of(error)}"
            Finding(path.stem, path.name, calls=1, unchecked=[reason]).append_to(output)
            continue
        blank = Finding(path.stem, call.title, call.device, call.function.count_ops())
        finding = findings.setdefault(call.device, blank)
        to_time[call.device] = latest.setdefault((call.device, call.shapes), path)
        try:
            with np.errstate(all="ignore"):
                _check_call(call, finding, is_thorough=to_time[call.device] == path)
        except Exception as error:
            finding.unchecked.insert(0, f"recorded call {number}: {_cause_of(error)}")
        finding.calls += 1
        finding.append_to(output)
    return [(finding, to_time[device]) for device, finding in findings.items()]


def _check_call(call: Call, finding: Finding, is_thorough: bool) -> None:
    search = Search(call)
    finding.largest_difference = max(finding.largest_difference or 0, search.whole.largest)
    finding.needed_noise |= bool(search.whole.doubts)
    finding.fault = finding.fault or search.find_fault(is_thorough)


def _cause_of(error: Exception) -> str:
    if isinstance(error, UndecidedError):
        return str(error)
    longest = 400  # TensorFlow's errors list all of an op's kernels.
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return text if len(text) <= longest else f"{text[:longest]}..."


if __name__ == "__main__":
    tf.config.set_visible_devices([], "GPU")
    verify([[Path(name) for name in names] for names in json.load(sys.stdin)], Path(sys.argv[1]))
