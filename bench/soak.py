"""Trains through `fit` for long. Exits with 1 if memory, threads or open files grow."""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from contenders import WOOTZ, WORKLOADS, choose, conclude, require_wootz

# From the second fifth of a run to the last. In the long run those are 120,000 steps apart, over which
# malloc's smallest block at each step comes to 3.7 MB. Resident memory moves by huge pages of 2 MB.
MOST_GROWTH = {"heap_mb": 1.0, "resident_mb": 3.0, "threads": 0, "files": 0}


class Soak(NamedTuple):
    device: str
    shapes: str
    epochs: int
    steps: int


# A cluster keeps 128 programs, and the hooks and TensorFlow each remember 1,024 shapes. Those tables are
# full after the first fifth of "changing"; on the GPU, only the first is.
SOAKS = {
    "long": Soak("cpu", "fixed", 400, 500),
    "changing": Soak("cpu", "changing", 40, 128),
    "vulkan": Soak("gpu", "fixed", 100, 50),
    "vulkan_changing": Soak("gpu", "changing", 20, 32),
}


def check(name: str) -> dict[str, bool]:
    soak = SOAKS[name]
    arguments = [soak.shapes, str(soak.epochs), str(soak.steps)]
    contender = WOOTZ.with_settings(WOOTZ_DEVICE=soak.device)
    [run] = contender.read(WORKLOADS / "endurance/long_run.py", arguments, "holdings")
    steps, calls, compilations = soak.epochs * soak.steps, run["calls"][soak.device], run["compilations"]
    first_loss, *_, last_loss = run["losses"]
    has_run = run["steps"] == steps <= calls and (compilations >= steps) == (soak.shapes == "changing")
    checks = {
        f"{name}: {run['steps']:,} steps; {calls:,} calls on the {soak.device.upper()}, "
        f"{compilations:,} compilations": has_run,
        f"{name}: the loss falls from {first_loss:.2g} to {last_loss:.2g}": last_loss < first_loss,
    }
    fifth = soak.epochs // 5
    for key, most in MOST_GROWTH.items():
        figures = [holdings[key] for holdings in run["holdings"]]
        early, late = statistics.median(figures[fifth : 2 * fifth]), statistics.median(figures[-fifth:])
        checks[f"{name}: {key} goes from {early:.5g} to {late:.5g} (at most {most:+})"] = late - early <= most
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(SOAKS))
    names = choose(parser.parse_args().names, list(SOAKS))
    require_wootz()
    with ThreadPoolExecutor(2) as executor:  # Nothing is timed, and a run hardly uses a second core.
        return max(map(conclude, executor.map(check, names)))


if __name__ == "__main__":
    sys.exit(main())
