"""The environment's variables. The engine itself judges the values that it reads: see `devices`."""

import os
import shlex
from pathlib import Path

from wootz._doctor.remarks import Fact, Note, Remarks

_OURS = ("WOOTZ", "WOOTZ_DEVICE", "WOOTZ_REPORT", "WOOTZ_THREADS")

# No other variable's value is ever shown: it may be a secret.
_SHOWN = (
    *_OURS,
    "KERAS_BACKEND",
    "LD_PRELOAD",
    "MVK_CONFIG_FAST_MATH_ENABLED",
    "MVK_CONFIG_USE_METAL_ARGUMENT_BUFFERS",
    "TF_CPP_MIN_LOG_LEVEL",
    "TF_DETERMINISTIC_OPS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_USE_LEGACY_KERAS",
    "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES",
)


def examine() -> Remarks[None]:
    shown = [f"{name}={shlex.quote(os.environ[name])}" for name in _SHOWN if name in os.environ]
    yield Fact("Settings", " ".join(shown) or "none")

    for name in sorted(os.environ):
        if name.startswith("_WOOTZ"):
            yield Note(f"{name} is a switch for Wootz's own tests", f"Run: unset {shlex.quote(name)}")
        elif name.upper().startswith("WOOTZ") and name not in (*_OURS, "WOOTZ_TEST_DATA"):
            yield Note(f"{name} is no setting, and is ignored", f"The settings are {', '.join(_OURS)}.")

    if (report := os.environ.get("WOOTZ_REPORT")) and not _can_write(Path(report)):
        yield Note("WOOTZ_REPORT cannot be written", "Name a file in a folder that you may write to.")


def _can_write(file: Path) -> bool:
    if os.access(file, os.F_OK):
        return not file.is_dir() and os.access(file, os.W_OK)
    return os.access(file.parent, os.W_OK) and file.parent.is_dir()
