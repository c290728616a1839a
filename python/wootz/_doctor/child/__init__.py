"""The probes, each of which runs in a process that may crash or hang. The first exception ends a probe."""

import importlib
import importlib.util
import json
import os
import resource
import sys

from wootz import _library
from wootz._doctor.child import progress
from wootz._doctor.child.progress import begin, tell


def main(probe: str, devices: list[str], is_started_by_pth: bool) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash is a finding, and needs no core file.
    tell(is_started_by_pth=is_started_by_pth)
    try:
        _PROBES[probe](devices)
    except Exception as error:
        progress.fail(error)
        sys.exit(1)
    tell(is_complete=True)
    begin("leaving the process")


def _probe_cpu(devices: list[str]) -> None:
    begin(progress.LOADING_ENGINE)
    tell(**json.loads(_library.cpu_inventory_json()))


def _probe_gpus(devices: list[str]) -> None:
    begin("starting Vulkan")
    tell(**json.loads(_library.gpu_inventory_json()))


def _probe_native(devices: list[str]) -> None:
    begin(progress.IMPORTING_NATIVE)
    from wootz._doctor.child import cases, native_models

    cases.check(native_models, devices)


def _probe_tensorflow(devices: list[str]) -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    begin(progress.IMPORTING_TENSORFLOW)
    importlib.import_module("tensorflow")
    is_plugin_on = _library.plugin_state() is _library.PluginState.ON
    tell(is_plugin_on=is_plugin_on)

    begin(progress.IMPORTING_KERAS)
    from wootz._doctor.child import cases, keras_models

    if is_plugin_on:
        begin("listing TensorFlow's devices")
        from wootz._tensorflow import gpu

        if gpu.is_driven_by_tensorflow():
            tell(has_own_gpu=True)
        else:
            cases.check(keras_models, devices)

    if importlib.util.find_spec("tf_keras"):
        begin(progress.IMPORTING_TF_KERAS)
        importlib.import_module("tf_keras")


_PROBES = {"cpu": _probe_cpu, "gpus": _probe_gpus, "native": _probe_native, "tensorflow": _probe_tensorflow}
