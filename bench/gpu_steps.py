"""Runs a few steps of each workload on the GPU, checks their loss against stock's, and counts a step's work.

Exits with 1 where the loss is off, or a step is not one program on the GPU. It times nothing, so a software
Vulkan device will do. README.md describes the data folder.
"""

import argparse
import collections
import functools
import importlib
import json
import os
import runpy
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from contenders import WORKLOADS, require_wootz
from race import read_targets

COUNTS = ("dispatches", "submits", "bytes_to_gpu", "bytes_from_gpu")
# These read no element, so nothing leaves the GPU for them.
SHAPE_OPS = ("VariableShape",)
LEFT = "left: "
# Its forward and backward passes are TensorFlow's eager ops.
EAGER_WORKLOADS = ("cbow_eager",)


def totals() -> collections.Counter[str]:
    import wootz

    counts: collections.Counter[str] = collections.Counter()
    report = wootz.report()
    for program in report["programs"]:
        counts.update({program["device"]: program["calls"]} | {key: program[key] for key in COUNTS})
    for entry in report["left_to_tensorflow"]:
        counts[LEFT + entry["op"]] += entry["count"]
    return counts


def watch_calls() -> list[collections.Counter[str]]:
    """Returns a list that gets the engine's work in each later call of a function or a session."""
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.client import pywrap_tf_session

    calls = []

    def watched(run: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            before = totals()
            results = run(*arguments)
            # The function that fills new variables is no step.
            if not any(isinstance(name, str) and "initialize_variables" in name for name in arguments):
                calls.append(totals() - before)
            return results

        return call

    pywrap_tfe.TFE_Py_Execute = watched(pywrap_tfe.TFE_Py_Execute)
    pywrap_tf_session.TF_SessionRunCallable = watched(pywrap_tf_session.TF_SessionRunCallable)
    return calls


def rank_as_a_step(call: collections.Counter[str]) -> tuple[int, ...]:
    """The largest program counts, in a call that neither brings the weights to the GPU nor fetches them."""
    return call["cpu"], call["gpu"], call["dispatches"], -call["bytes_to_gpu"] - call["bytes_from_gpu"]


def run_here(name: str, steps: int) -> None:
    """Runs one epoch, cut short if it is a call of `fit`, and prints a line of JSON."""
    common = importlib.import_module("common")

    def measure(epoch: Callable[[], float], *_: Any) -> None:
        if keras := sys.modules.get("keras"):
            # Given the steps alone, Keras would spread all the rows over them.
            keras.Model.fit = functools.partialmethod(
                keras.Model.fit, batch_size=32, steps_per_epoch=steps, validation_steps=1
            )
        calls = watch_calls()
        loss = float(epoch())
        # Ops are left to TensorFlow at a graph's first call.
        used = [call for call in calls if call["gpu"]]
        left = sorted({key.removeprefix(LEFT) for call in used for key in call if key.startswith(LEFT)})
        step = max(used, key=rank_as_a_step, default=None)
        print(json.dumps({"loss": loss, "step": step, "left": left}))

    def measure_fit(model: Any, x: Any, y: Any, batch_size: int) -> None:
        # With eager execution off, `steps_per_epoch` has another meaning.
        whole_fit(model, x[: steps * batch_size], y[: steps * batch_size], batch_size)

    whole_fit = common.measure_fit
    vars(common).update(measure=measure, measure_fit=measure_fit)
    runpy.run_path(str(WORKLOADS / f"{name}.py"))


def run_apart(name: str, steps: int, **settings: str) -> Any:
    command = [sys.executable, __file__, "--here", f"--steps={steps}", name]
    environment = os.environ | {"PYTHONPATH": str(WORKLOADS)} | settings
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\n{name} failed with {settings}")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> int:
    targets = read_targets()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(targets), metavar="NAME")
    parser.add_argument("--data", default=os.environ.get("WOOTZ_TEST_DATA"), metavar="FOLDER")
    parser.add_argument("--steps", type=int, default=4, help="of a workload that calls fit")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        run_here(arguments.names[0], arguments.steps)
        return 0
    if unknown := [name for name in arguments.names if name not in targets]:
        parser.error(f"no such workload: {', '.join(unknown)}. The workloads are {', '.join(targets)}")
    if not arguments.data:
        parser.error("--data or WOOTZ_TEST_DATA must name the data folder that bench/README.md describes")
    require_wootz()
    os.environ["WOOTZ_TEST_DATA"] = arguments.data

    failed = False
    print(f"{'workload':16}{'loss off by':>12}", *(f"{key:>14}" for key in COUNTS), " left to TensorFlow")
    for name in arguments.names:
        stock = run_apart(name, arguments.steps, WOOTZ="off")
        ours = run_apart(name, arguments.steps, WOOTZ="on", WOOTZ_DEVICE="gpu")
        drift, step = abs(ours["loss"] / stock["loss"] - 1), collections.Counter(ours["step"])
        checks = {
            "the loss is off": drift <= targets[name].first_drift,
            "not one program on the GPU": name in EAGER_WORKLOADS or (step["gpu"], step["cpu"]) == (1, 0),
            "TensorFlow has a part in the step": set(ours["left"]) <= set(SHAPE_OPS),
        }
        misses = [f"({miss})" for miss, holds in checks.items() if not holds]
        failed |= bool(misses)
        cells = (f"{step[key]:14,}" for key in COUNTS)
        print(f"{name:16}{drift:12.1e}", *cells, "", *ours["left"], *misses, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
