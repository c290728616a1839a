"""Measures what the trials of WOOTZ_DEVICE=auto add to a run that stays on the CPU. See README.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

LIMIT = 0.05
BATCH, FEATURES = 64, 32
LENGTHS = {"fixed": [60], "ragged": list(range(15, 121, 5))}

# The length of each step's sequences, and its seconds.
Steps = list[tuple[int, float]]


def train(lengths: list[int], seconds: float) -> Steps:
    import keras

    model = keras.Sequential([keras.Input((None, FEATURES)), keras.layers.LSTM(128), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    random = np.random.default_rng(0)
    targets = random.random((BATCH, 1), np.float32)
    batches = {length: random.random((BATCH, length, FEATURES), np.float32) for length in lengths}
    for batch in batches.values():  # Tracing and compiling for the CPU are no part of a trial.
        model.train_on_batch(batch, targets)
    steps: Steps = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        length = int(random.choice(lengths))
        model.train_on_batch(batches[length], targets)
        steps.append((length, time.perf_counter() - start))
    return steps


def run(shapes: str, device: str, seconds: float) -> tuple[Steps, str]:
    """The steps of a process that remembers nothing, and its verdict."""
    with tempfile.TemporaryDirectory() as cache:
        settings = {"WOOTZ_DEVICE": device, "XDG_CACHE_HOME": cache, "_WOOTZ_GPU": "hardware"}
        command = [sys.executable, __file__, "--child", "--seconds", str(seconds), shapes]
        child = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True)
    verdicts = [line for line in child.stderr.splitlines() if "a call took" in line]
    return json.loads(child.stdout.splitlines()[-1]), " ".join(verdicts)


def excess(steps: Steps) -> np.ndarray:
    """After each step, the share by which the run has been longer than median steps would make it."""
    lengths = {length for length, _ in steps}
    usual = {own: statistics.median(seconds for length, seconds in steps if length == own) for own in lengths}
    shares: np.ndarray = np.cumsum([s for _, s in steps]) / np.cumsum([usual[n] for n, _ in steps]) - 1
    return shares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", choices=LENGTHS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(json.dumps(train(LENGTHS[arguments.shapes], arguments.seconds)))
        return 0
    plain, _ = run(arguments.shapes, "cpu", arguments.seconds / 4)
    steps, verdict = run(arguments.shapes, "auto", arguments.seconds)
    jitter = excess(plain)[-1]
    costs = excess(steps) - jitter
    print(verdict or "There was no verdict yet.")
    print(f"With no trials, slow steps add {jitter:.1%}. Beyond that, by each tenth of the run:")
    tenths = [part[-1] for part in np.array_split(costs, 10)]
    print(" ".join(f"{cost:.1%}" for cost in tenths))
    return int(tenths[-1] > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
