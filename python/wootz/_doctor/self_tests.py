"""Puts the outcome of a self-test into words."""

from wootz._doctor.probing import Outcome
from wootz._doctor.remarks import Fact

AVOID_GPU = "Update the GPU's driver, and please report this. Meanwhile, run: export WOOTZ_DEVICE=cpu"


def summary(outcome: Outcome, device: str, way: str) -> Fact:
    error = outcome.facts.get(f"{device}_error")
    verdict = "FAILED" if error is None else f"passed, within {error:.0e} of numpy"
    return Fact("Self-test", f"{device.upper()}, {way}: {verdict}")


def cause_of_failure(outcome: Outcome) -> str:
    """With what the engine said as it gave the GPU up."""
    warnings = outcome.warnings.get(outcome.last_step, [])
    return ". Wootz said: ".join([outcome.failure.rstrip("."), *warnings[-1:]])
