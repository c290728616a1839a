"""TensorFlow and Keras, as a script meets them: the plugin, the hooks, and a self-test through both."""

from wootz._doctor import self_tests
from wootz._doctor.child.progress import IMPORTING_KERAS, IMPORTING_TENSORFLOW, IMPORTING_TF_KERAS
from wootz._doctor.packages import Plugin
from wootz._doctor.probing import Outcome, probe
from wootz._doctor.remarks import REINSTALL, REPORT, Fact, Finding, Note, Problem, Remarks, pip

_IMPORTS = (IMPORTING_TENSORFLOW, IMPORTING_KERAS, IMPORTING_TF_KERAS)


def examine(devices: list[str], plugins: list[Plugin]) -> Remarks[None]:
    outcome = probe("tensorflow", devices, WOOTZ="on")
    if outcome.facts.get("is_started_by_pth") is False:
        yield Problem(
            "Python does not run wootz.pth as it starts, so a script gets none of the hooks into Keras",
            "Install Wootz into this environment, not by --target or PYTHONPATH. "
            "Or begin each script with: import wootz",
        )

    if "is_plugin_on" not in outcome.facts:
        yield Fact("Plugin", "unknown: TensorFlow does not import")
    elif not outcome.facts["is_plugin_on"]:
        yield Fact("Plugin", "off")
        yield _why_off(outcome, plugins)
    else:
        yield from _examine_hooks(outcome)

    if outcome.facts.get("has_own_gpu"):
        yield Note(
            "TensorFlow drives a GPU of its own, and keeps that work. So there was no self-test through it",
            "To compare, hide that GPU; an NVIDIA card with: export CUDA_VISIBLE_DEVICES=-1",
        )
    for device in outcome.facts.get("tested", ()):
        yield self_tests.summary(outcome, device, "through TensorFlow")

    if outcome.failure and outcome.last_step in _IMPORTS:
        yield _why_no_import(outcome, plugins)
    elif outcome.failure:
        is_on_gpu = "gpu" in outcome.facts.get("tested", ())
        yield Problem(self_tests.cause_of_failure(outcome), self_tests.AVOID_GPU if is_on_gpu else REPORT)


def _examine_hooks(outcome: Outcome) -> Remarks[None]:
    warnings = _steps_aside(outcome)
    yield Fact("Plugin", "on, but some hooks are not" if warnings else "on")
    for warning in warnings:
        yield Problem(warning, "Install a newer Wootz, or an older Keras or TensorFlow.")


def _why_off(outcome: Outcome, plugins: list[Plugin]) -> Problem:
    reason = " ".join(_steps_aside(outcome))
    if rivals := [plugin for plugin in plugins if plugin.path.name in reason]:
        cure = f"Run: {rivals[0].removal}"
    elif "this TensorFlow" in reason:
        cure = "Install a newer Wootz, or an older TensorFlow."
    else:
        cure = REINSTALL if reason else "Uninstall the other copy."
    return Problem(f"the plugin is off: {reason or 'another copy of Wootz was loaded first'}", cure)


def _why_no_import(outcome: Outcome, plugins: list[Plugin]) -> Finding:
    without_us = probe("tensorflow", WOOTZ="off")
    if not without_us.failure or without_us.last_step != outcome.last_step:
        return Problem(outcome.failure, f"{REPORT} Meanwhile, run: export WOOTZ=off")
    text = f"also with WOOTZ=off, {outcome.failure}"
    if outcome.last_step == IMPORTING_TF_KERAS:
        return Note(text, f"It must have TensorFlow's version. Run: {pip('install --upgrade tf-keras')}")
    if outcome.last_step == IMPORTING_KERAS:
        return Problem(text, "Install Keras again; or tf-keras, if TF_USE_LEGACY_KERAS is set.")
    if plugins:
        return Problem(text, f"Another plugin is the likely cause. Run: {plugins[0].removal}")
    return Problem(text, f"Run: {pip('install --force-reinstall tensorflow')}")


def _steps_aside(outcome: Outcome) -> list[str]:
    """The warnings, among those of the imports, that something runs as it does without Wootz."""
    said = [warning for step in _IMPORTS for warning in outcome.warnings.get(step, [])]
    return [warning for warning in said if "without Wootz" in warning]
