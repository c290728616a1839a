"""Times the C++ API beside the plugin and PyTorch, and how soon a loaded model gives its first answer.

Exits with 1 where it misses a target. Without data, it times only the loading.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from contenders import WOOTZ, WORKLOADS, Contender, add_rounds_option, require_wootz
from race import compete

NAMES = ("price_lstm", "mnist_cnn")
PRICE_LSTM_MB = 50
FIRST_ANSWER_MS = 20


def time_loading(program: str) -> list[str]:
    """Each run is a new process. Returns the targets that were missed."""
    inside, whole = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "price_lstm.wootz")
        subprocess.run([program, "save", path], check=True)
        for _ in range(11):
            start = time.perf_counter()
            line = subprocess.check_output([program, "load", path])
            whole.append(1e3 * (time.perf_counter() - start))
            inside.append(json.loads(line)["ms"])
    print(
        f"load and first answer: {statistics.median(inside):.1f} ms (slowest {max(inside):.1f}); "
        f"the whole process: {statistics.median(whole):.1f} ms",
        flush=True,
    )
    return [] if statistics.median(inside) < FIRST_ANSWER_MS else [f"no answer in {FIRST_ANSWER_MS} ms"]


def time_training(name: str, program: str, torch: str | None, rounds: int) -> list[str]:
    """Returns the targets that were missed."""
    entries = {"native": (Contender(program, {}), Path(name)), "plugin": (WOOTZ, WORKLOADS / f"{name}.py")}
    if torch:
        entries["torch"] = (Contender(torch, {"WOOTZ": "off"}), WORKLOADS / "pytorch" / f"{name}.py")
    results = compete(name, entries, rounds)
    native = results["native"]
    checks = {
        "the plugin did not run": results["plugin"].engine_calls > 0,
        "slower than the plugin": native.ms <= results["plugin"].ms,
        "behind torch": "torch" not in results or native.ms < results["torch"].ms,
        f"over {PRICE_LSTM_MB} MB": name != "price_lstm" or native.peak_mb <= PRICE_LSTM_MB,
    }
    return [f"{name}: {miss}" for miss, holds in checks.items() if not holds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built bench/wootz_native")
    parser.add_argument("--only", choices=NAMES, help="train this workload alone")
    parser.add_argument("--data", default=os.environ.get("WOOTZ_TEST_DATA"), metavar="FOLDER")
    parser.add_argument("--torch", metavar="PYTHON", help="also run the PyTorch twins, with this interpreter")
    add_rounds_option(parser, default=3)
    arguments = parser.parse_args()

    missed = time_loading(arguments.program)
    if arguments.data:
        require_wootz()
        os.environ["WOOTZ_TEST_DATA"] = arguments.data
        for name in [arguments.only] if arguments.only else NAMES:
            missed += time_training(name, arguments.program, arguments.torch, arguments.rounds)
    else:
        print("Training was skipped: it needs --data FOLDER (see bench/README.md).")
    print("; ".join(missed) or "No target was missed.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
