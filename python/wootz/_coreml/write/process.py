"""Runs coremltools in a process of its own.

On import it loads every framework that is installed, prints warnings about them, and remembers which it has
found. Hiding them from it in the user's process would break the user's own conversions.
"""

import json
import subprocess
import sys
from pathlib import Path

from wootz._coreml.refusals import UnsupportedError

_HIDDEN = "executorch keras libsvm scipy sklearn tensorflow torch torchao torchaudio torchvision transformers"
_HIDDEN += " xgboost"
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def run(onnx_path: Path, package: Path, shapes: list[list[int]]) -> bool:
    """Makes the package, and returns whether it has float16 in it."""
    command = [sys.executable, "-c", _START, *map(str, sys.path)]
    job = json.dumps([str(onnx_path), str(package), shapes])
    done = subprocess.run(command, input=job.encode(), capture_output=True, check=False)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        raise UnsupportedError(f"coremltools ended with {lines[-1]}")
    outcome = json.loads(done.stdout.splitlines()[-1])
    if "refusal" in outcome:
        raise UnsupportedError(outcome["refusal"])
    return bool(outcome["has_halves"])


def serve() -> None:
    onnx_path, package, shapes = json.load(sys.stdin)
    sys.modules.update(dict.fromkeys(_HIDDEN.split()))  # type: ignore[arg-type]
    from wootz._coreml.write.model import from_onnx

    try:
        print(json.dumps({"has_halves": from_onnx(Path(onnx_path), Path(package), shapes)}))
    except UnsupportedError as error:
        print(json.dumps({"refusal": str(error)}))
