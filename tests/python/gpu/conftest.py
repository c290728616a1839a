"""Interpreters that run on a Vulkan device, with its validation on. A software device will do."""

import pytest
from forking import run_in_child
from support import Twins, Worker, run_python

# However slow the device is, no write-back comes by the clock.
SWITCHES = "validate,backup_milliseconds=1000000"


@pytest.fixture(scope="session")
def gpu_settings(tmp_path_factory):
    settings = {"WOOTZ_DEVICE": "gpu", "XDG_CACHE_HOME": tmp_path_factory.mktemp("cache")}
    if not run_python("from wootz import _library; print(_library.gpu_name())", **settings).stdout.strip():
        pytest.skip("there is no Vulkan device")
    return settings | {"_WOOTZ_GPU": SWITCHES}


@pytest.fixture(scope="session")
def gpu(twins, gpu_settings):
    """Like `twins`, with Wootz on the GPU."""
    pair = Twins(twins.stock, **gpu_settings)
    yield pair
    pair.wootz.close()


@pytest.fixture(scope="session")
def unused_interpreter():
    worker = Worker(WOOTZ="on", WOOTZ_DEVICE="gpu")
    yield worker
    worker.close()


@pytest.fixture
def afresh(unused_interpreter, tmp_path):
    """Runs a scenario in a process that has not yet met the GPU. Returns its result, and Wootz's messages."""

    def run(scenario, *args, switches="", device="gpu"):
        settings = {
            "WOOTZ_DEVICE": device,
            "XDG_CACHE_HOME": str(tmp_path),
            "_WOOTZ_GPU": f"{SWITCHES},{switches}".strip(","),
        }
        return unused_interpreter.run(run_in_child, settings, scenario.__module__, scenario.__name__, args)

    return run
