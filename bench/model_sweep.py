"""Trains models of many kinds, unlike the workloads, on stock TensorFlow and on Wootz, on synthetic data.

A model passes if it follows stock's losses at no less than 0.95 of stock's speed. One that convolves float32
in one or two dimensions must also gain 1.6 times, or reach 60% of the FMA peak over its whole step. Exits
with 1 if a model does not pass.
"""

import sys

import sweeps
from contenders import Measurement

LEAST_SPEED = 0.95
CONVOLUTION_SPEEDUP = 1.6


def find_misses(ours: Measurement, speedup: float, peak_share: float) -> list[str]:
    if speedup < LEAST_SPEED:
        return ["slower than stock"]
    # Only the convolutional models have their work counted.
    if ours.gflop and speedup < CONVOLUTION_SPEEDUP and peak_share < sweeps.PEAK_SHARE:
        return ["gains too little"]
    return []


if __name__ == "__main__":
    sys.exit(sweeps.run(__doc__, "varied_models.py", find_misses))
