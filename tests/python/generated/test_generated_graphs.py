"""A quick run of the generated graphs, and proof that the runner would notice a fault."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from cases import Jitter, Outcome, unchanged
from judging import Verdict, judge
from run import Runner

QUICK_SEEDS = range(8, 20)


class FaultyCase:
    description = "goes wrong on purpose"

    def __init__(self, **faults):
        self._fault = faults.get(os.environ["WOOTZ_DEVICE"] if os.environ["WOOTZ"] == "on" else "stock")

    def run(self, jitter=unchanged):
        values = jitter(np.linspace(1, 2, 50, dtype="float32"))
        if self._fault == "lack":
            raise NotImplementedError
        if self._fault == "spoil":
            values[7] *= 1.0001
        elif self._fault == "fall back":
            print("Wootz: the GPU's results for Sin differ from the CPU's", file=sys.stderr, flush=True)
        elif self._fault == "crash":
            os._exit(1)
        elif self._fault == "hang":
            time.sleep(600)
        return {"values": values}


def make(seed):
    """This module is a kind. Its seeds are those of the graphs, or else the fault for each device."""
    import graph_cases

    return FaultyCase(**seed) if isinstance(seed, dict) else graph_cases.make(seed)


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    # Mesa's cache stays where the C++ tests have filled it.
    caches = {
        "XDG_CACHE_HOME": tmp_path_factory.mktemp("cache"),
        "MESA_SHADER_CACHE_DIR": Path.home() / ".cache",
    }
    with Runner(__name__, second_opinions={}, **caches) as runner:
        yield runner


def test_graphs_agree_with_stock(runner):
    for seed in QUICK_SEEDS:
        for device, (verdict, reason) in runner.check(seed).items():
            assert verdict in (Verdict.SAME, Verdict.SAME_ERROR), f"seed {seed} on {device}: {reason}"
    for verdicts in runner.engine_verdicts.values():
        assert verdicts.total() > 0.7 * len(QUICK_SEEDS)
        assert verdicts[Verdict.SAME_ERROR] > 0
    assert "->" in runner.describe(QUICK_SEEDS[0])


def test_a_spoiled_result_is_reported(runner):
    findings = runner.check({"cpu": "spoil", "gpu": "fall back"})
    assert all(verdict is Verdict.DIFFERENT for verdict, _ in findings.values())
    assert "1 of [50] differ; at [7]" in findings["cpu"][1]
    assert runner.engine_verdicts["cpu"][Verdict.DIFFERENT] == 0


def test_what_stock_cannot_run_is_no_pass(runner):
    assert runner.check({"stock": "lack"})["cpu"][0] is Verdict.STOCK_LACKS
    assert runner.check({"cpu": "lack"})["cpu"][0] is Verdict.DIFFERENT


def test_a_crash_and_a_hang_are_reported(runner, monkeypatch):
    runner.check({})  # The workers have started, so only the hang waits.
    monkeypatch.setattr(runner, "timeout", 3)
    for device, (verdict, reason) in runner.check({"cpu": "crash", "gpu": "hang"}).items():
        assert verdict is Verdict.BROKE
        assert {"cpu": "died", "gpu": "no answer"}[device] in reason


def outcome(values, dtype="float32"):
    return Outcome({"result": np.array(values, dtype)})


@pytest.mark.parametrize(
    ("ours", "stock", "jittered", "verdict"),
    [
        (outcome([np.nan, np.inf, 1.000001]), outcome([np.nan, np.inf, 1]), [], Verdict.SAME),
        (outcome([np.nan]), outcome([np.inf]), [], Verdict.DIFFERENT),
        (outcome([1e30, 1, 1.1]), outcome([1e30, 1, 1]), [], Verdict.DIFFERENT),
        (outcome([[1]]), outcome([1]), [], Verdict.DIFFERENT),
        (outcome([1], "int32"), outcome([1], "int64"), [], Verdict.DIFFERENT),
        (outcome([2**60 + 1], "int64"), outcome([2**60], "int64"), [], Verdict.DIFFERENT),
        (outcome([1.0001]), outcome([1]), [outcome([1.00002])], Verdict.SAME),
        (outcome([1.001]), outcome([1]), [outcome([1.00002])], Verdict.DIFFERENT),
        (outcome([1.5]), outcome([1]), [outcome([0.9])], Verdict.ILL_CONDITIONED),
        (Outcome(error="ValueError"), Outcome(error="ValueError"), [], Verdict.SAME_ERROR),
        (Outcome(error="ValueError"), Outcome(error="TypeError"), [], Verdict.DIFFERENT),
        (Outcome(), Outcome(), [], Verdict.DIFFERENT),
    ],
)
def test_verdict(ours, stock, jittered, verdict):
    assert judge(ours, stock, jittered)[0] is verdict


def test_jitter_keeps_ties_and_round_numbers():
    rounded = np.linspace(0.1, 0.3, 99, dtype="float32")
    exact = np.float32([0, 0.5, -3, np.inf, np.nan])
    assert 0 < np.abs(Jitter(1)(rounded) / rounded - 1).max() < 1e-6
    np.testing.assert_array_equal(Jitter(1)(-rounded), -Jitter(1)(rounded))
    np.testing.assert_array_equal(Jitter(1)(exact), exact)
