"""Measures what the trials of WOOTZ_DEVICE=auto add to a run, on Linux. See README.md."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LIMIT = 0.05
BATCH, FEATURES = 32, 32
LENGTHS = {"fixed": [64], "ragged": list(range(16, 129, 8))}


def thread_seconds(thread: Path) -> float:
    return int((thread / "schedstat").read_text().split()[0]) * 1e-9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", choices=LENGTHS)
    parser.add_argument("--seconds", type=float, default=600, help="the longest wait for a verdict")
    arguments = parser.parse_args()

    import keras

    import wootz

    model = keras.Sequential([keras.Input((None, FEATURES)), keras.layers.Dense(512), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    random = np.random.default_rng(0)
    batches = [random.random((BATCH, length, FEATURES), np.float32) for length in LENGTHS[arguments.shapes]]
    for batch in batches:
        model.train_on_batch(batch, batch[..., :1])

    # All threads that start from here on are the trials' or the driver's. Unlike the clock, their time does
    # not depend on what else the machine does.
    threads = list(Path("/proc/self/task").iterdir())
    first_own, first_all = sum(map(thread_seconds, threads)), time.process_time()
    start = time.perf_counter()
    own = trials = worst = 0.0
    has_verdict = False
    while not has_verdict and time.perf_counter() - start < arguments.seconds:
        for batch in random.choice(len(batches), 100):
            model.train_on_batch(batches[batch], batches[batch][..., :1])
        own = sum(map(thread_seconds, threads)) - first_own
        trials = time.process_time() - first_all - own
        worst = max(worst, trials / own)
        has_verdict = any(program.get("gpu_seconds") for program in wootz.report()["programs"])
    print(f"After {time.perf_counter() - start:.0f} s there is {'a' if has_verdict else 'no'} verdict.")
    print(f"The steps took {own:.1f} s of CPU time, and the trials {trials:.2f} s: {trials / own:.1%}.")
    print(f"Had the run ended at the worst moment: {worst:.1%}.")
    return int(worst > LIMIT or not has_verdict)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(WOOTZ_DEVICE="auto", XDG_CACHE_HOME=cache, _WOOTZ_GPU="hardware")
        sys.exit(main())
