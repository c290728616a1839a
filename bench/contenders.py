"""Runs a benchmark script in a process of its own for each contender, and gathers what it measured."""

import argparse
import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

BENCH = Path(__file__).resolve().parent
WORKLOADS = BENCH / "workloads"


@dataclass(frozen=True)
class Measurement:
    """One line printed by `measure` of workloads/common.py."""

    ms: float
    warm_up_s: float
    losses: list[float]
    peak_mb: float = 0.0
    name: str = ""
    """Which model this is, where the script measures several."""
    gflop: float = 0.0
    """A step's matrix work, where the script counts it."""
    engine_calls: int = 0
    """The calls of Wootz's programs in the whole process."""
    declined: Mapping[str, list[str]] = field(default_factory=dict)
    """For each reason, the ops that Wootz left to TensorFlow, where a server measured the model."""


class Server:
    """A running script that measures its models on demand: see workloads/synthetic/serving.py."""

    def __init__(self, process: "subprocess.Popen[str]", errors: IO[str]) -> None:
        self._process = process
        self._errors = errors
        self._models: list[str] = self._read("models")["models"]

    def choose(self, names: Sequence[str]) -> Sequence[str]:
        return choose(names, self._models)

    def measure(self, name: str) -> Measurement:
        print(name, file=self._process.stdin, flush=True)
        return Measurement(**self._read("ms"), **self._read("declined"))

    def _read(self, first_key: str) -> Any:
        """Returns the next line of JSON with this key. Exits with the script's error if there is none."""
        for line in self._process.stdout or ():
            if line.startswith(f'{{"{first_key}"'):
                return json.loads(line)
        self._errors.seek(0)
        sys.exit(f"{self._errors.read()[-2000:]}\nthe script ended with status {self._process.wait()}")


@dataclass(frozen=True)
class Contender:
    python: str
    settings: Mapping[str, str]

    def run(self, script: Path, arguments: Sequence[str] = ()) -> list[Measurement]:
        """Returns the script's measurements, in order. Exits with the script's error if it fails."""
        with tempfile.NamedTemporaryFile(suffix=".json") as report:
            lines = self.with_settings(WOOTZ_REPORT=report.name).read(script, arguments, "ms")
            programs = json.loads(Path(report.name).read_text() or "{}").get("programs", [])
        if not lines:
            sys.exit(f"{script} printed no measurement: it must call `measure` of workloads/common.py")
        calls = sum(program["calls"] for program in programs)
        return [Measurement(**line, engine_calls=calls) for line in lines]

    def read(self, script: Path, arguments: Sequence[str], first_key: str) -> list[Any]:
        """Returns the script's lines of JSON with this key. Exits with the script's error if it fails."""
        command = [self.python, str(script), *arguments]
        try:
            done = subprocess.run(command, env=self._environment(), capture_output=True, text=True)
        except OSError as error:
            sys.exit(f"cannot run {self.python}: {error.strerror}")
        if done.returncode:
            sys.exit(f"{done.stderr[-2000:]}\n{script.stem} failed with {self.python} and {self.settings}")
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith(f'{{"{first_key}"')]

    def with_settings(self, **settings: str) -> "Contender":
        return replace(self, settings={**self.settings, **settings})

    @contextlib.contextmanager
    def serve(self, script: Path) -> Iterator[Server]:
        command, pipe = [self.python, str(script)], subprocess.PIPE
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                command, env=self._environment(), stdin=pipe, stdout=pipe, stderr=errors, text=True
            ) as process,
        ):
            yield Server(process, errors)

    def _environment(self) -> dict[str, str]:
        # oneDNN is stock TensorFlow's default on x86, but not every build turns it on.
        return {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "1", "PYTHONPATH": str(WORKLOADS), **self.settings}


STOCK = Contender(sys.executable, {"WOOTZ": "off"})
WOOTZ = Contender(sys.executable, {"WOOTZ": "on"})


def require_wootz() -> None:
    if not importlib.util.find_spec("wootz"):
        sys.exit(f"wootz is not installed for {sys.executable}")


def choose(names: Sequence[str], models: Sequence[str]) -> Sequence[str]:
    """Returns the names, or all the models if there are none. Exits if one is unknown."""
    if unknown := [name for name in names if name not in models]:
        sys.exit(f"no such model: {', '.join(unknown)}. The models are {', '.join(models)}")
    return names or models


def best(runs: Sequence[Measurement]) -> Measurement:
    """Returns the least time and memory of these runs of one script, with the first run's losses."""
    return replace(
        runs[0],
        ms=min(run.ms for run in runs),
        warm_up_s=min(run.warm_up_s for run in runs),
        peak_mb=min(run.peak_mb for run in runs),
    )


def take_turns(script: Path, arguments: Sequence[str], rounds: int) -> list[tuple[Measurement, Measurement]]:
    """Runs a script that measures several models, and returns stock's and Wootz's best figures for each."""
    require_wootz()
    stock_runs, wootz_runs = [], []
    for _ in range(rounds):
        stock_runs.append(STOCK.run(script, arguments))
        wootz_runs.append(WOOTZ.run(script, arguments))
    if not wootz_runs[0][0].engine_calls:
        sys.exit("the engine did not run")
    stock, wootz = (map(best, zip(*runs, strict=True)) for runs in (stock_runs, wootz_runs))
    return list(zip(stock, wootz, strict=True))


def add_rounds_option(parser: argparse.ArgumentParser, default: int) -> None:
    def count(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("must be at least 1")
        return int(text)

    parser.add_argument(
        "--rounds", type=count, default=default, help="runs of each contender; the fastest counts"
    )


def drifts(ours: Measurement, stock: Measurement) -> list[float]:
    """Returns how far each epoch's loss is from stock's, as a fraction of it."""
    return [abs(a / b - 1) for a, b in zip(ours.losses, stock.losses, strict=True)]


def conclude(checks: Mapping[str, bool]) -> int:
    """Prints whether each claim holds, and returns the exit status."""
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'MISSED':6} {claim}", flush=True)
    return int(not all(checks.values()))
