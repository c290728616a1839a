"""What the sweeps share: their options, the turns that the contenders take, and the table of verdicts."""

import argparse
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

from contenders import STOCK, WOOTZ, WORKLOADS, Measurement, add_rounds_option, best, drifts, require_wootz

PEAK_SHARE = 0.6
# Rounding alone moves stock's own losses by up to 0.1%, in a model that is not chaotic.
DRIFT = 0.01

# Says what a model misses of its targets, given Wootz's figures, its speed-up and its share of the peak.
Targets = Callable[[Measurement, float, float], list[str]]


def run(description: str | None, models: str, find_misses: Targets) -> int:
    """Measures the models of a script in workloads/synthetic, and returns the exit status."""
    script = WORKLOADS / "synthetic" / models
    arguments = _parse_arguments(description, models)
    require_wootz()
    print(f"FMA peak: {arguments.peak:.0f} GFLOP/s")
    print(f"{'model':18} {'stock ms':>9} {'wootz ms':>9} {'speed-up':>9} {'of peak':>8} {'loss drift':>11}")
    failed = False
    # The two take turns at each model, since a machine's speed drifts in the minutes that a sweep takes.
    with STOCK.serve(script) as stock_server, WOOTZ.serve(script) as wootz_server:
        for name in wootz_server.choose(arguments.names):
            turns = [
                (stock_server.measure(name), wootz_server.measure(name)) for _ in range(arguments.rounds)
            ]
            stock, ours = map(best, zip(*turns, strict=True))
            failed |= not _judge(stock, ours, arguments.peak, find_misses)
    return int(failed)


def _judge(stock: Measurement, ours: Measurement, peak: float, find_misses: Targets) -> bool:
    """Prints a model's row, and under it what the engine declined. Returns whether the model passes."""
    speedup = stock.ms / ours.ms
    share = ours.gflop / (ours.ms / 1e3) / peak
    epoch_drifts = drifts(ours, stock)
    missed = find_misses(ours, speedup, share)
    if not all(drift <= DRIFT for drift in epoch_drifts):
        missed.append("leaves stock's losses")
    print(
        f"{ours.name:18} {stock.ms:9.2f} {ours.ms:9.2f} {speedup:8.2f}x {f'{share:.0%}' if share else '':>8} "
        f"{max(epoch_drifts):11.1e}  {', '.join(missed) or 'ok'}",
        *(f"    declined, as {reason}: {' '.join(ops)}" for reason, ops in ours.declined.items()),
        sep="\n",
        flush=True,
    )
    return not missed


def _parse_arguments(description: str | None, models: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"models of workloads/synthetic/{models}")
    add_rounds_option(parser, default=1)
    peak_source = parser.add_mutually_exclusive_group(required=True)
    peak_source.add_argument(
        "--kernels", type=Path, metavar="FILE", help="wootz_kernels, to measure the peak"
    )
    peak_source.add_argument("--peak", type=float, metavar="GFLOPS", help="the FMA peak of all threads")
    arguments = parser.parse_args()
    if arguments.kernels:
        if not arguments.kernels.is_file():
            parser.error(f"no such file: {arguments.kernels}. `make build` makes it")
        arguments.peak = _measure_peak(arguments.kernels)
    if not arguments.peak > 0:
        parser.error(f"the peak must be positive, not {arguments.peak}")
    return arguments


def _measure_peak(kernels: Path) -> float:
    """Returns the GFLOP/s of the kernel benchmark's loop of bare FMA instructions."""
    command = [str(kernels.resolve()), "--benchmark_filter=fma_peak", "--benchmark_format=json"]
    rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["benchmarks"]
    return max(float(row["gflops"]) for row in rows)
