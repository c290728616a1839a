import pytest


@pytest.fixture(scope="session")
def wheel(pytestconfig):
    wheels = list(pytestconfig.rootpath.glob("dist/wootz-*.whl"))
    assert len(wheels) == 1, "these tests need the one wheel that `make wheel` leaves in dist/"
    return wheels[0]
