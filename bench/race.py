"""Runs workloads on stock TensorFlow and on Wootz, turn about, and compares time, memory and losses.

Exits with 1 where a workload misses its row of workloads/targets.tsv. Run it with an interpreter that
has wootz, tensorflow, tf-keras and pillow. README.md describes the data folder.
"""

import argparse
import csv
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from contenders import (
    STOCK,
    WOOTZ,
    WORKLOADS,
    Contender,
    Measurement,
    add_rounds_option,
    best,
    drifts,
    require_wootz,
)


@dataclass(frozen=True)
class Target:
    speedup: float
    first_drift: float = 1e-3
    later_drift: float = 0.05


def read_targets() -> dict[str, Target]:
    with (WORKLOADS / "targets.tsv").open() as file:
        return {
            row["workload"]: Target(*(float(row[key]) for key in ("speedup", "first_drift", "later_drift")))
            for row in csv.DictReader(file, delimiter="\t")
        }


def race(script: Path, rounds: int, jax: str | None, torch: str | None) -> dict[str, Measurement]:
    """Returns the best figures of each contender that can run the workload."""
    entries = {"stock": (STOCK, script), "wootz": (WOOTZ, script)}
    if jax and "import tensorflow" not in script.read_text():
        entries["jax"] = (Contender(jax, {"WOOTZ": "off", "KERAS_BACKEND": "jax"}), script)
    twin = script.parent / "pytorch" / script.name
    if torch and twin.exists():
        entries["torch"] = (Contender(torch, {"WOOTZ": "off"}), twin)
    return compete(script.stem, entries, rounds)


def compete(workload: str, entries: dict[str, tuple[Contender, Path]], rounds: int) -> dict[str, Measurement]:
    """Runs the entries turn about. Prints and returns the best figures of each."""
    runs = [{name: who.run(file)[0] for name, (who, file) in entries.items()} for _ in range(rounds)]
    results = {name: best([run[name] for run in runs]) for name in entries}
    for name, result in results.items():
        print(
            f"{workload:16} {name:6} {result.ms:9.2f} ms/step  warm-up {result.warm_up_s:5.2f} s  "
            f"peak {result.peak_mb:5.0f} MB  losses {result.losses[0]:.6f} .. {result.losses[-1]:.6f}",
            flush=True,
        )
    return results


def misses(results: dict[str, Measurement], target: Target) -> list[str]:
    stock, ours = results["stock"], results["wootz"]
    first, *later = drifts(ours, stock)
    checks = {
        f"needs {target.speedup:g}x": stock.ms / ours.ms >= target.speedup,
        "the engine did not run": ours.engine_calls > 0,
        f"first loss off by {first:.1e}": first <= target.first_drift,
        f"later loss off by {max(later):.1e}": all(drift <= target.later_drift for drift in later),
        "more memory": ours.peak_mb <= 1.1 * stock.peak_mb,
        "slower warm-up": ours.warm_up_s <= 1.25 * stock.warm_up_s + 0.5,
        "behind jax": "jax" not in results or ours.ms < results["jax"].ms,
    }
    return [miss for miss, holds in checks.items() if not holds]


def main() -> int:
    targets = read_targets()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(targets), metavar="NAME | FILE.py")
    parser.add_argument("--data", default=os.environ.get("WOOTZ_TEST_DATA"), metavar="FOLDER")
    add_rounds_option(parser, default=3)
    parser.add_argument("--jax", metavar="PYTHON", help="also run Keras on JAX, with this interpreter")
    parser.add_argument("--torch", metavar="PYTHON", help="also run the PyTorch twins, with this interpreter")
    parser.add_argument("--speedup", type=float, default=1.0, help="the target for a file with no row")
    arguments = parser.parse_args()

    scripts = [Path(name) if name.endswith(".py") else WORKLOADS / f"{name}.py" for name in arguments.names]
    if missing := [str(script) for script in scripts if not script.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}. The workloads are {', '.join(targets)}")
    if not arguments.data or not Path(arguments.data).is_dir():
        parser.error("--data or WOOTZ_TEST_DATA must name the data folder that bench/README.md describes")
    require_wootz()
    os.environ["WOOTZ_TEST_DATA"] = arguments.data

    summary, failed = [], False
    for script in scripts:
        results = race(script, arguments.rounds, arguments.jax, arguments.torch)
        missed = misses(results, targets.get(script.stem, Target(arguments.speedup)))
        failed |= bool(missed)
        speedup = results["stock"].ms / results["wootz"].ms
        summary.append(f"{script.stem} {speedup:.1f}x" + (f" ({', '.join(missed)})" if missed else ""))
    print("; ".join(summary))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
