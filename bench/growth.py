"""Trains Keras models with ten times the length, batch or graph. Exits with 1 if a cost outgrows that."""

import argparse
import sys

from contenders import WOOTZ, WORKLOADS, require_wootz

# The most that ten times the work may multiply each cost by; a square would make it 100. A step may lose
# half again as its data leave the cache. Tracing and compiling also sort and search, which adds a third.
MOST_GROWTH = {"first_step_ms": 20, "new_shape_ms": 20, "step_ms": 15, "memory_mb": 12}
# The smaller model may fit into pages that the process has already, up to two huge ones.
LEAST_MB = 4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models of workloads/endurance/growing_models.py")
    names = parser.parse_args().names
    require_wootz()
    print(f"{'model':18} {'size':>5}", *(f"{f'{key} (x{most})':>24}" for key, most in MOST_GROWTH.items()))
    # With one thread nothing spins, so CPU time is work.
    contender = WOOTZ.with_settings(WOOTZ_THREADS="1", WOOTZ_DEVICE="cpu")
    failed = False
    for row in contender.read(WORKLOADS / "endurance/growing_models.py", names, "name"):
        small, large = row["small"], row["large"]
        small["memory_mb"] = max(small["memory_mb"], LEAST_MB)
        growth = {key: large[key] / small[key] for key in MOST_GROWTH}
        missed = [f"MISSED {key}" for key, most in MOST_GROWTH.items() if growth[key] > most]
        if not small["calls"] or not large["calls"]:
            missed.append("the engine did not run")
        cells = (f"{small[key]:.1f} {large[key]:7.1f} x{growth[key]:4.1f}" for key in MOST_GROWTH)
        verdict = ", ".join(missed) or "ok"
        print(f"{row['name']:18} {row['size']:5}", *(f"{cell:>24}" for cell in cells), "", verdict)
        failed |= bool(missed)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
