"""Trains recurrent models unlike the workloads on stock TensorFlow and on Wootz, on synthetic data.

A model passes if it follows stock's losses and either gains 4 times or reaches 60% of the FMA peak over
its whole step. Exits with 1 if one does not.
"""

import sys

import sweeps
from contenders import Measurement

SPEEDUP = 4.0


def find_misses(_: Measurement, speedup: float, peak_share: float) -> list[str]:
    return [] if speedup >= SPEEDUP or peak_share >= sweeps.PEAK_SHARE else ["too slow"]


if __name__ == "__main__":
    sys.exit(sweeps.run(__doc__, "recurrent_models.py", find_misses))
