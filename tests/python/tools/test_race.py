"""The race's verdicts, on a script that prints given figures instead of measuring any."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json, os, pathlib
who = "jax" if os.environ.get("KERAS_BACKEND") == "jax" else os.environ["WOOTZ"]
figures = json.loads(pathlib.Path(os.environ["WOOTZ_TEST_DATA"], "figures.json").read_text())[who]
report = {"programs": [{"calls": figures.pop("calls")}]}
pathlib.Path(os.environ["WOOTZ_REPORT"]).write_text(json.dumps(report))
print(json.dumps(figures))
"""
STOCK = {"ms": 10.0, "warm_up_s": 2.0, "peak_mb": 500.0, "losses": [1.0, 0.5, 0.25], "calls": 0}


@pytest.fixture
def race(pytestconfig):
    def run(*arguments):
        command = [sys.executable, pytestconfig.rootpath / "bench/race.py", "--rounds=1", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "given 5.0x"),
        ({"ms": 2.5}, "given 4.0x (needs 4.5x)"),
        ({"ms": 2.2}, "given 4.5x (behind jax)"),
        ({"calls": 0}, "given 5.0x (the engine did not run)"),
        ({"losses": [1.002, 0.5, 0.25]}, "given 5.0x (first loss off by 2.0e-03)"),
        ({"losses": [1.0, 0.5, 0.3]}, "given 5.0x (later loss off by 2.0e-01)"),
        ({"losses": [1.0, float("nan"), 0.25]}, "given 5.0x (later loss off by nan)"),
        ({"peak_mb": 551.0}, "given 5.0x (more memory)"),
        ({"warm_up_s": 3.1}, "given 5.0x (slower warm-up)"),
    ],
)
def test_each_miss_is_named_and_fails_the_race(race, tmp_path, change, verdict):
    jax = STOCK | {"ms": 2.1 if "jax" in verdict else 3.0}
    figures = {"off": STOCK, "on": STOCK | {"ms": 2.0, "calls": 7} | change, "jax": jax}
    (tmp_path / "figures.json").write_text(json.dumps(figures))
    (tmp_path / "given.py").write_text(SCRIPT)

    done = race("--data", tmp_path, "--speedup=4.5", "--jax", sys.executable, tmp_path / "given.py")

    assert done.stdout.splitlines()[-1] == verdict
    assert done.returncode == (1 if change else 0)


def test_bad_arguments_are_explained(race, tmp_path):
    assert "The workloads are masked_lstm" in race("--data", tmp_path, "no_such_workload").stderr
    assert "must name the data folder" in race("--data", tmp_path / "absent", "price_lstm").stderr
