"""Fixtures for all the Python tests. pytest puts this folder on the path, so they can import `support`."""

import pytest

pytest.register_assert_rewrite("support")

from support import Twins  # noqa: E402


@pytest.fixture(scope="session")
def twins():
    """Two long-lived interpreters, one with Wootz off and one with it on."""
    pair = Twins()
    yield pair
    pair.close()
