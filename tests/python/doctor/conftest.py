import pytest


@pytest.fixture(autouse=True)
def quick_shaders(monkeypatch):
    """lavapipe takes longer to optimise the self-test's shaders than all the rest takes."""
    monkeypatch.setenv("GALLIVM_PERF", "nopt")
