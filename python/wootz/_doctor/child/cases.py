"""The self-test: holds a module of models to `numpy_models`."""

import collections
import json
import os
from types import ModuleType
from typing import NamedTuple

import numpy as np

from wootz import _library
from wootz._doctor.child import numpy_models
from wootz._doctor.child.numpy_models import Array
from wootz._doctor.child.progress import SelfTestError, begin, tell


class Case(NamedTuple):
    title: str
    model: str
    weights: list[tuple[int, ...]]
    batch: list[tuple[int, ...]]


# The sizes are odd, so that each kernel meets whole vectors and a remainder.
_PRODUCTS = Case("products", "products", [(129, 35), (35,), (35, 21), (21, 9)], [(67, 129)])
_CASES = (
    _PRODUCTS,
    Case("a convolution", "convolution", [(3, 3, 5, 19), (19,)], [(3, 9, 11, 5)]),
    Case("an LSTM", "lstm", [(5, 68), (17, 68), (68,)], [(3, 7, 5)]),
    Case("a train step", "train_step", [(13, 19), (19,), (19, 3), (3,)], [(21, 13), (21, 3)]),
)

# Of a result's largest value. A float32 sum of 129 terms may be off by 1e-5 of it, and there are several.
_TOLERANCE = 1e-4

# The engine checks a GPU's first call itself, and only later ones replay its recording.
_CALLS = 2


def check(models: ModuleType, devices: list[str]) -> None:
    for count, device in enumerate(devices, start=1):
        tell(tested=devices[:count])
        os.environ["WOOTZ_DEVICE"] = device
        errors = [_error_of(case, models, device) for case in _CASES]
        if device == "cpu":
            os.environ["_WOOTZ_CBLAS"] = "always"  # If there is one.
            errors.append(_error_of(_PRODUCTS._replace(title="products by the CBLAS"), models, device))
        tell(**{f"{device}_error": max(errors)})


def _error_of(case: Case, models: ModuleType, device: str) -> float:
    begin(f"{case.title} on the {device.upper()}")
    random = np.random.default_rng(0)

    def draw(shapes: list[tuple[int, ...]]) -> list[Array]:
        return [random.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in shapes]

    weights = draw(case.weights)
    ours = getattr(models, case.model)(*weights)
    reference = getattr(numpy_models, case.model)(*(weight.astype(np.float64) for weight in weights))
    largest = 0.0
    for _ in range(_CALLS):
        batch = draw(case.batch)
        earlier = _calls()
        results = ours(*batch)
        _require_device(_calls() - earlier, device)
        for result, expected in zip(results, reference(*batch), strict=True):
            error = float(np.abs(result - expected).max() / np.abs(expected).max())
            if not error <= _TOLERANCE:
                raise SelfTestError(f"its result differs from numpy's by {error:.1e} of the largest value")
            largest = max(largest, error)
    return largest


def _calls() -> collections.Counter[tuple[str, str]]:
    """By device, and by the reason for that device."""
    calls: collections.Counter[tuple[str, str]] = collections.Counter()
    for program in json.loads(_library.report_json())["programs"]:
        calls[program["device"], program["reason"]] += program["calls"]
    return calls


def _require_device(calls: collections.Counter[tuple[str, str]], device: str) -> None:
    """A right result proves little: the CPU stands in for a faulty GPU, and TensorFlow for the engine."""
    if not calls:
        raise SelfTestError("Wootz did not run it")
    if not any(place == device for place, _ in calls):
        raise SelfTestError(f"it ran on the CPU instead, since {'; '.join(reason for _, reason in calls)}")
