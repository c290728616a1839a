"""Trains from folders with the default settings, and gives the score, the time and the memory. Linux only.

Exits with 1 where it misses a target. See README.md.
"""

import argparse
import gzip
import itertools
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

WOOTZ = (sys.executable, "-m", "wootz")
REPEATED_IMAGES, REPEATED_STEPS = 4500, 5000


class Sample(NamedTuple):
    seconds: float
    step: int
    resident_mb: float


class Run(NamedTuple):
    model: Path
    seconds: float
    peak_mb: float
    written_mb: float
    samples: list[Sample]


def train(task: str, folder: Path, work: Path, *flags: str) -> Run:
    model, samples, start = work / f"{task}.wootz", [], time.monotonic()
    command = [*WOOTZ, "train", task, str(folder), "-o", str(model), "--restart", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        for line in process.stdout:
            print(line, end="", file=sys.stderr)
            if found := re.search(r"step ([\d,]+)/", line):
                step = int(found[1].replace(",", ""))
                samples.append(
                    Sample(time.monotonic() - start, step, fact(process.pid, "status", "VmRSS") / 1024)
                )
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        written = fact(process.pid, "io", "wchar")
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return Run(model, time.monotonic() - start, usage.ru_maxrss / 1024, written / 2**20, samples)


def fact(process: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{process}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def score(run: Run, folder: Path, metric: str) -> float:
    command = [*WOOTZ, "evaluate", str(run.model), str(folder), "--json"]
    return float(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)[metric])


def check(what: str, value: float, least: float = -math.inf, most: float = math.inf) -> bool:
    is_met = least <= value <= most
    target = f"at least {least:g}" if math.isfinite(least) else f"at most {most:g}"
    print(f"{what:<52}{value:>10.4g}   {target}{'' if is_met else '   MISSED'}", flush=True)
    return is_met


def hymenoptera(data: Path, work: Path) -> list[bool]:
    folder, runs, scores = data / "hymenoptera", [], []
    for seed in range(3):
        runs.append(train("classifier", folder / "train", work, f"--seed={seed}"))
        scores.append(score(runs[-1], folder / "val", "accuracy"))
    return [
        check(
            f"hymenoptera: mean of {', '.join(f'{each:.3f}' for each in scores)}",
            statistics.mean(scores),
            0.9,
        ),
        check("hymenoptera: most seconds", max(run.seconds for run in runs), most=30),
        check("hymenoptera: most MB", max(run.peak_mb for run in runs), most=1000),
    ]


def mnist(data: Path, work: Path) -> list[bool]:
    for part in ("train", "t10k"):
        pixels, labels = (
            np.frombuffer(
                gzip.decompress((data / "mnist" / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8
            )
            for name in ("images-idx3", "labels-idx1")
        )
        for index, (image, label) in enumerate(zip(pixels[16:].reshape(-1, 28, 28), labels[8:], strict=True)):
            (work / part / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(work / part / str(label) / f"{index}.png")
    run = train("classifier", work / "train", work)
    return [
        check("mnist: accuracy", score(run, work / "t10k", "accuracy"), 0.985),
        check("mnist: seconds", run.seconds, most=180),
        check("mnist: MB", run.peak_mb, most=500),
        check("mnist: MB written", run.written_mb, most=100),
    ]


def bccd(data: Path, work: Path) -> list[bool]:
    run = train("detector", data / "bccd", work)
    return [
        check("bccd: mAP@0.5 on its test split", score(run, data / "bccd", "map50"), 0.8),
        check("bccd: seconds", run.seconds, most=900),
        check("bccd: MB", run.peak_mb, most=1500),
    ]


def repeated(data: Path, work: Path) -> list[bool]:
    folder, originals = work / "repeated", sorted((data / "bccd" / "JPEGImages").glob("*.jpg"))
    folder.mkdir()
    for index, image in enumerate(itertools.islice(itertools.cycle(originals), REPEATED_IMAGES)):
        shutil.copyfile(image, folder / f"{index}.jpg")
        boxes = (data / "bccd" / "Annotations" / f"{image.stem}.xml").read_text()
        (folder / f"{index}.xml").write_text(boxes.replace(image.stem, str(index)))
    run = train("detector", folder, work, f"--steps={REPEATED_STEPS}")

    seconds, steps, resident = np.array([each for each in run.samples if each.resident_mb]).T
    marks = np.linspace(steps[0], steps[-1], 6)
    paces = np.diff(np.interp(marks, steps, seconds)) / np.diff(marks)
    peaks = [resident[(low <= steps) & (steps <= high)].max() for low, high in itertools.pairwise(marks)]
    print(f"repeated, by fifths: {np.round(1000 * paces)} ms a step; {np.round(peaks)} MB")
    return [
        check("repeated: the slowest fifth over the fastest", paces.max() / paces.min(), most=1.25),
        check("repeated: memory in the last fifth over the first", peaks[-1] / peaks[0], most=1.05),
        check("repeated: MB", run.peak_mb, most=1500),
    ]


CASES: dict[str, Callable[[Path, Path], list[bool]]] = {
    each.__name__: each for each in (hymenoptera, mnist, bccd, repeated)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the models and reports")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(CASES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - CASES.keys():
        parser.error(f"there is no case {min(unknown)}")

    results = []
    for name in arguments.names or CASES:
        with tempfile.TemporaryDirectory() as temporary:
            work = Path(arguments.keep or temporary, name)
            work.mkdir(parents=True)
            results += CASES[name](arguments.data, work)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
