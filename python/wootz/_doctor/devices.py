"""The engine, and the devices that it finds."""

import sys
from typing import Any

from wootz._doctor import self_tests
from wootz._doctor.child.progress import IMPORTING_NATIVE, LOADING_ENGINE
from wootz._doctor.probing import probe
from wootz._doctor.remarks import REINSTALL, REPORT, Fact, Note, Problem, Remarks, pip

# An object of src/runtime/inventory.cc.
Inventory = dict[str, Any]


def examine() -> Remarks[list[str] | None]:
    """Returns the devices in use that have not failed their self-test, or None if the engine cannot run."""
    outcome = probe("cpu")
    engine = outcome.facts
    if outcome.failure or "refusal" in engine:
        yield Fact("Engine", "does not run, so no more was tried")
        if outcome.failure:
            yield Problem(outcome.failure, REINSTALL)
        else:
            yield Problem(engine["refusal"], "In a virtual machine, pass the host's processor through.")
        return None

    cblas = "Accelerate" if sys.platform == "darwin" else "OpenBLAS"
    threads = engine["threads"]
    yield Fact("CPU", f"{engine['instruction_set']}, {threads} thread{'s' * (threads != 1)}")
    yield Fact("CBLAS", cblas if engine["has_cblas"] else "none; Wootz's own kernels take all products")
    for warning in outcome.warnings.get(LOADING_ENGINE, []):
        yield Note(warning, "Correct it, or unset it.")
    if not engine["is_enabled"]:
        yield Note(
            "WOOTZ=off leaves all work to stock TensorFlow. It was checked as if on", "Run: unset WOOTZ"
        )

    gpus = yield from _find_gpus(engine)
    return (yield from _test(gpus))


def _find_gpus(engine: Inventory) -> Remarks[Inventory | None]:
    if engine["asked_device"] == "cpu":
        yield Fact("GPU", "not looked for")
        yield Note("WOOTZ_DEVICE=cpu keeps all work off the GPU", "To use one, run: unset WOOTZ_DEVICE")
        return None

    outcome = probe("gpus")
    if outcome.failure:
        yield Fact("GPU", "unknown, as Vulkan fails")
        # Where the system shows no GPU, the engine starts Vulkan only if it is told to.
        yield (Problem if engine["may_use_gpu"] else Note)(outcome.failure, self_tests.AVOID_GPU)
        return None

    gpus = outcome.facts
    yield Fact("Vulkan", gpus["library"] or "not found")
    for each in gpus["candidates"]:
        role = "in use" if gpus["is_used"] and each["name"] == gpus["best"] else "not used"
        kind = "software, " * each["is_software"]
        yield Fact("GPU", f"{each['name']}; {each['driver']}; {kind}{each['rejection'] or role}")
    if not gpus["candidates"]:
        yield Fact("GPU", "none")

    if engine["asked_device"] == "gpu" and not gpus["best"]:
        cure = f"{_cure_for(gpus)} Or run: unset WOOTZ_DEVICE"
        yield Problem(f"WOOTZ_DEVICE=gpu is an error where there is no GPU: {gpus['why_none']}", cure)
    elif not gpus["is_used"]:
        reason = gpus["why_none"] or "Vulkan has only a software device that will do"
        if engine["may_use_gpu"]:
            yield Note(f"all work runs on the CPU: {reason}", _cure_for(gpus))
        else:
            cure = f"If it has one, a container must be given /dev/dri. {_cure_for(gpus)}"
            yield Note(f"all work runs on the CPU: this system shows no GPU, and {reason}", cure)
    return gpus


def _cure_for(gpus: Inventory) -> str:
    if any(not each["is_software"] and each["rejection"] for each in gpus["candidates"]):
        return "A newer driver may have what the GPU lacks."
    if sys.platform == "darwin":
        return "Install a wheel of Wootz that has MoltenVK inside, or `brew install molten-vk`."
    driver = "the GPU's Vulkan driver (NVIDIA's own, or `apt-get install mesa-vulkan-drivers`)"
    if not gpus["library"]:
        return f"Install the Vulkan loader (`apt-get install libvulkan1`) and {driver}."
    return f"Install {driver}, and see that you may open its device files (the group `render`)."


def _test(gpus: Inventory | None) -> Remarks[list[str]]:
    is_used = {"cpu": True} | ({"gpu": gpus["is_used"]} if gpus and gpus["best"] else {})
    failed = set()
    for device in is_used:
        outcome = probe("native", [device])
        if outcome.failure and outcome.last_step == IMPORTING_NATIVE:
            yield Problem(outcome.failure, f"Run: {pip('install --force-reinstall nanobind-backend numpy')}")
            break  # TensorFlow does not need the extension.
        yield self_tests.summary(outcome, device, "native")
        if outcome.failure:
            failed.add(device)
            cure = self_tests.AVOID_GPU if device == "gpu" else REPORT
            yield (Problem if is_used[device] else Note)(self_tests.cause_of_failure(outcome), cure)
    return [device for device in is_used if is_used[device] and device not in failed]
