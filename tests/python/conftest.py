"""Fixtures for all the Python tests. pytest puts this folder on the path, so they can import `support`."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import Twins  # noqa: E402


def pytest_configure(config):
    # Stock's default follows the processor, and oneDNN answers otherwise at NaN and at empty shapes.
    # The tests of oneDNN's graphs turn it on.
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    # On a GPU, all tests run with Vulkan's validation, and with an empty cache.
    if os.environ.get("WOOTZ_DEVICE") == "gpu":
        cache = tempfile.TemporaryDirectory()
        config.add_cleanup(cache.cleanup)
        os.environ["XDG_CACHE_HOME"] = cache.name
        os.environ.setdefault("_WOOTZ_GPU", "validate")


@pytest.fixture(autouse=True)
def stock_eager_ops(monkeypatch):
    """In pytest's own process, eager ops are the oracle, and so must all be TensorFlow's."""
    if hook := sys.modules.get("wootz._tensorflow.eager_ops"):
        monkeypatch.setattr(hook, "_MOST_ELEMENTS", 0)


@pytest.fixture
def real_data():
    """The folder that bench/README.md describes. Without it, the test is skipped."""
    if not (folder := os.environ.get("WOOTZ_TEST_DATA")):
        pytest.skip("WOOTZ_TEST_DATA does not name the data folder")
    return Path(folder)


@pytest.fixture(scope="session")
def twins():
    """Two long-lived interpreters, one with Wootz off and one with it on."""
    pair = Twins()
    yield pair
    pair.close()
