"""A run's folder, from which it can go on after a stop.

`latest.wootz` has the weights, the optimizer and, in its metadata, the rest of the state. It names the
file of the best weights, which is written before it, so the folder is whole at every moment.
"""

import contextlib
import fcntl
import json
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wootz._arrays import Array
from wootz._images.examples import Skipped
from wootz._images.results import Round
from wootz._model import Model, load

_VERSION = 1
_LATEST, _FEATURES = "latest.wootz", "features"
_OWN_FILES = (f"*{_LATEST}*", "best-*.npz")  # With what a kill left half written.


@dataclass
class State:
    """What a run knows besides its model."""

    position: int = 0
    """The batches that are done."""
    losses: list[float] = field(default_factory=list)
    """Since the last round."""
    rounds: list[Round] = field(default_factory=list)
    best: tuple[Round, dict[str, Array]] | None = None
    seconds: float = 0
    unreadable: list[Skipped] = field(default_factory=list)


class Checkpoint:
    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        """A run goes on only with the `settings` with which it began."""
        self.folder, self._settings = folder, settings
        self.features = folder / _FEATURES
        self._best_stored: str | None = None

    def exists(self) -> bool:
        return (self.folder / _LATEST).exists()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other runs out. The lock ends with the process, however that ends."""
        self.folder.mkdir(exist_ok=True)
        lock = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"another run is using '{self.folder}': name another output") from None
            except OSError:
                pass  # Some network file systems have no locks.
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    self.folder.rmdir()  # If it is empty.
        finally:
            os.close(lock)

    def save(self, model: Model, state: State) -> None:
        best, weights = state.best or (None, {})
        name = None if best is None else f"best-{best.step}.npz"
        if name not in (None, self._best_stored):
            with (self.folder / str(name)).open("wb") as file:
                np.savez(file, *(weights[info.name] for info in model.weights))
                file.flush()
                os.fsync(file.fileno())
        record = {**vars(state), "best": best, "version": _VERSION, "settings": self._settings}
        model.set_metadata("training", json.dumps(record))
        model.save(self.folder / _LATEST, optimizer=True)
        self._best_stored = name
        self._remove(keep=(_LATEST, name))

    def load(self, device: str) -> tuple[Model, State]:
        try:
            model = load(self.folder / _LATEST, device)
            record = json.loads(model.get_metadata("training") or "")
            if record["version"] > _VERSION:
                raise ValueError("it is from a later version of Wootz")
            began_with = dict(record["settings"])
            rounds = [Round(*each) for each in record["rounds"]]
            unreadable = [Skipped(*each) for each in record["unreadable"]]
            state = State(record["position"], record["losses"], rounds, None, record["seconds"], unreadable)
            if record["best"]:
                best = Round(*record["best"])
                self._best_stored = f"best-{best.step:d}.npz"
                with np.load(self.folder / self._best_stored) as arrays:
                    weights = {info.name: arrays[f"arr_{at}"] for at, info in enumerate(model.weights)}
                state.best = best, weights
        except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"the checkpoint '{self.folder}' cannot be read ({error}). `--restart` begins again"
            ) from None
        if changed := [key for key, value in self._settings.items() if began_with.get(key) != value]:
            raise ValueError(
                f"the run in '{self.folder}' cannot go on, as these have changed: {', '.join(changed)}. "
                "Give what it began with, or `--restart`"
            )
        return model, state

    def clear(self) -> None:
        (self.folder / _LATEST).unlink(missing_ok=True)  # First, as it stands for the rest.
        self.features.unlink(missing_ok=True)
        self._remove(keep=())

    def _remove(self, keep: tuple[str | None, ...]) -> None:
        for pattern in _OWN_FILES:
            for path in self.folder.glob(pattern):
                if path.name not in keep:
                    path.unlink()
