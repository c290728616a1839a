"""Builds, trains and drops 100 models. Exits with 1 if they leave more behind on Wootz than on stock."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from contenders import STOCK, WOOTZ, WORKLOADS, Contender, conclude, require_wootz

MODELS = 100


def run(contender: Contender) -> Any:
    return contender.read(WORKLOADS / "endurance/dropped_models.py", [str(MODELS)], "left")[0]


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    require_wootz()
    with ThreadPoolExecutor() as executor:  # Nothing is timed.
        stock, wootz = executor.map(run, [STOCK, WOOTZ])
    checks = {f"{MODELS} models made {wootz['calls']} calls of the engine": wootz["calls"] >= MODELS}
    for key, ours in wootz["left"].items():
        theirs = stock["left"][key]
        checks[f"{key} left behind: {ours:.4g} (at most stock's {theirs:.4g})"] = ours <= max(theirs, 0)
    return conclude(checks)


if __name__ == "__main__":
    sys.exit(main())
