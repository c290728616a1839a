"""Turns Wootz on as TensorFlow and Keras are imported, or at once if they already are."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_WATCHED = ("tensorflow", "keras", "tf_keras")


def start() -> None:
    if _switched_off() or any(isinstance(finder, _ImportWatcher) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _ImportWatcher())
    if "tensorflow" in sys.modules:
        _take_step("before_tensorflow")
        _take_step("after_import")
        _take_step("after_late_start")


def _switched_off() -> bool:
    return os.environ.get("WOOTZ", "").strip().lower() == "off"


def _take_step(name: str) -> None:
    """Runs a function of `_startup`. This happens inside the user's `import`, which must not fail."""
    if _switched_off():
        return
    try:
        from wootz import _startup

        getattr(_startup, name)()
    except Exception as error:
        from wootz import _messages

        _messages.warn(f"could not start, so Keras runs as it does without Wootz: {error!r}")


class _ImportWatcher:
    """Finds nothing itself, but has the loaders of the watched packages say when they run."""

    def __init__(self) -> None:
        # TensorFlow and Keras import each other, and only the outer import leaves both whole.
        self.open_imports = 0

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _WATCHED or self not in sys.meta_path:
            return None
        # Only the later finders are asked: an earlier one that does as we do is already waiting for us.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _WatchingLoader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None


class _WatchingLoader:
    """Stands in for a package's loader until the package starts to run."""

    def __init__(self, loader: "Any", watcher: _ImportWatcher) -> None:
        self._loader = loader
        self._watcher = watcher

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        if module.__name__ == "tensorflow":
            _take_step("before_tensorflow")
        self._watcher.open_imports += 1
        try:
            self._loader.exec_module(module)
        finally:
            self._watcher.open_imports -= 1
        if not self._watcher.open_imports and "tensorflow" in sys.modules:
            _take_step("after_import")
