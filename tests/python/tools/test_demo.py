import re
import subprocess
import sys

import pytest


def test_the_demo_prints_both_times_and_the_same_falling_losses(pytestconfig):
    done = subprocess.run(
        [sys.executable, pytestconfig.rootpath / "demo/compare.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

    assert len(re.findall(r"\d s\W+[\d.]+ s\W+[\d.]+x", done.stdout)) == 2
    rows = re.findall(r"loss, epoch \d\W+([\d.]+)\W+([\d.]+)", done.stdout)
    stock, ours = ([float(loss) for loss in column] for column in zip(*rows, strict=True))
    assert ours[-1] < 0.8 * ours[0]
    # The race's bound for a model that is not chaotic, after hundreds of steps.
    assert ours == pytest.approx(stock, rel=0.01)
