"""Trains recurrent models unlike the workloads on stock TensorFlow and on Wootz, on synthetic data.

A model passes if it follows stock's losses and either gains 4 times or reaches 60% of the FMA peak over
its whole step. Exits with 1 if one does not.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from contenders import WORKLOADS, add_rounds_option, drifts, take_turns

SPEEDUP = 4.0
PEAK_SHARE = 0.6
# Rounding alone moves stock's own losses by up to 0.1%, in a model that is not chaotic.
DRIFT = 0.01


def measure_peak(kernels: Path) -> float:
    """Returns the GFLOP/s of the kernel benchmark's loop of bare FMA instructions."""
    command = [str(kernels.resolve()), "--benchmark_filter=fma_peak", "--benchmark_format=json"]
    rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["benchmarks"]
    return max(float(row["gflops"]) for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models of workloads/synthetic/recurrent_models.py")
    add_rounds_option(parser, default=1)
    peak_source = parser.add_mutually_exclusive_group(required=True)
    peak_source.add_argument(
        "--kernels", type=Path, metavar="FILE", help="wootz_kernels, to measure the peak"
    )
    peak_source.add_argument("--peak", type=float, metavar="GFLOPS", help="the FMA peak of all threads")
    arguments = parser.parse_args()
    if arguments.kernels and not arguments.kernels.is_file():
        parser.error(f"no such file: {arguments.kernels}. `make build` makes it")
    peak = measure_peak(arguments.kernels) if arguments.kernels else arguments.peak
    if not peak > 0:
        parser.error(f"the peak must be positive, not {peak}")

    results = take_turns(WORKLOADS / "synthetic/recurrent_models.py", arguments.names, arguments.rounds)
    print(f"FMA peak: {peak:.0f} GFLOP/s")
    print(f"{'model':18} {'stock ms':>9} {'wootz ms':>9} {'speed-up':>9} {'of peak':>8} {'loss drift':>11}")
    failed = False
    for stock, ours in results:
        speedup = stock.ms / ours.ms
        share = ours.gflop / (ours.ms / 1e3) / peak
        epoch_drifts = drifts(ours, stock)
        checks = {
            "too slow": speedup >= SPEEDUP or share >= PEAK_SHARE,
            "leaves stock's losses": all(drift <= DRIFT for drift in epoch_drifts),
        }
        missed = [miss for miss, holds in checks.items() if not holds]
        failed |= bool(missed)
        print(
            f"{ours.name:18} {stock.ms:9.2f} {ours.ms:9.2f} {speedup:8.1f}x {share:8.0%} "
            f"{max(epoch_drifts):11.1e}  {', '.join(missed) or 'ok'}"
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
