"""Models: running, training, saving and loading them."""

import contextlib
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wootz import _arguments, _arrays, _formats, _native
from wootz._arguments import Shape, choice
from wootz._arrays import Array
from wootz._formats import Format
from wootz._graph import Value, handle, handles, one_or_all
from wootz._native import Role
from wootz._optimizer import Optimizer

_Result = TypeVar("_Result")


class Info(NamedTuple):
    """An input, an output or a weight. None in its shape is a size that is not fixed."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    frozen: bool


class Model:
    """What computes some values of a graph from its inputs. It may be used from many threads at once.

    Outputs that are given as a dictionary get its names. The device is "auto", "cpu" or "gpu". Models share
    the weights that they have in common: training one changes the others.

    A method that takes data takes an array for each input: as arguments, as a list, or as a dictionary by
    name. Numpy's arrays and DLPack's tensors are used in place, if they are dense and of the input's type.
    """

    def __init__(
        self,
        inputs: Value | Sequence[Value],
        outputs: Value | Sequence[Value] | Mapping[str, Value],
        device: str = "auto",
    ) -> None:
        names = list(outputs) if isinstance(outputs, Mapping) else []
        results = handles(outputs.values() if isinstance(outputs, Mapping) else outputs, "outputs")
        where = choice(_native.Device, device, "device")
        self._adopt(_native.Model(handles(inputs, "inputs"), results, where, names))

    def _adopt(self, model: _native.Model) -> None:
        self._handle = model
        self._inputs = self._list(Role.inputs)
        self._loss_inputs = self._list(Role.loss_inputs)

    def __repr__(self) -> str:
        def spell(infos: Sequence[Info]) -> str:
            return ", ".join(f"{info.name}: {info.dtype}{list(info.shape)}" for info in infos)

        return f"<wootz.Model ({spell(self.inputs)}) -> ({spell(self.outputs)})>"

    # ---- Running

    def predict(self, *inputs: Any) -> Any:
        """Returns an array, or a list of them if the model has several outputs."""
        arrays = arrange(inputs, self._inputs)
        return _one_or_list(self._handle.predict(arrays))

    def predict_async(self, *inputs: Any) -> "Future":
        """Starts `predict` on a thread of its own. The inputs must not change until it has ended."""
        arrays = arrange(inputs, self._inputs)
        return Future(self._handle.predict_async(arrays), arrays)

    def __call__(self, *inputs: Value, name: str | None = None) -> Any:
        """Uses the model as a layer, and returns a value or a list of them. To run it on data, `predict`.

        Its weights are named "NAME/..." in the values' graph, or with no name keep theirs.
        """
        if any(isinstance(each, np.ndarray) for each in inputs):
            raise TypeError("calling a Model takes the values of a Graph. For arrays, call its `predict`")
        return one_or_all(self._handle.call(handles(inputs, "inputs"), name or ""))

    @property
    def device(self) -> str:
        """Where the latest run took place: "cpu" or "gpu", or before the first "auto"."""
        return self._handle.device().name

    # ---- Training

    def compile(self, inputs: Value | Sequence[Value], loss: Value, optimizer: Optimizer) -> None:
        """Says how to train: to lower the mean of `loss`, which follows from `inputs`, targets included."""
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"'optimizer' is {optimizer!r}, but must be like wootz.Optimizer('adam', 1e-3)")
        self._handle.compile(handles(inputs, "inputs"), handle(loss, "loss"), optimizer._to_native())
        self._loss_inputs = self._list(Role.loss_inputs)

    def train(self, *batch: Any) -> float:
        """Takes one step, on an array for each of the loss's inputs. Returns the loss before it."""
        arrays = self._arrange_batch(batch)
        return self._handle.train(arrays)

    def evaluate(self, *batch: Any) -> float:
        """Returns the loss, computed as in prediction."""
        arrays = self._arrange_batch(batch)
        return self._handle.evaluate(arrays)

    def _arrange_batch(self, batch: tuple[Any, ...]) -> list[Array]:
        if batch and not self._loss_inputs:
            raise ValueError(
                "the model has no loss that takes inputs: `compile` it first, "
                "or load a file that was saved with `optimizer=True`"
            )
        return arrange(batch, self._loss_inputs)

    def set_learning_rate(self, learning_rate: float) -> None:
        """The optimizer keeps its state and its schedule."""
        self._handle.set_learning_rate(learning_rate)

    @property
    def steps(self) -> int:
        """The steps that the optimizer has taken."""
        return self._handle.steps()

    # ---- Contents

    @property
    def inputs(self) -> list[Info]:
        return self._list(Role.inputs)

    @property
    def outputs(self) -> list[Info]:
        return self._list(Role.outputs)

    @property
    def weights(self) -> list[Info]:
        return self._list(Role.weights)

    @property
    def loss_inputs(self) -> list[Info]:
        return self._list(Role.loss_inputs)

    def _list(self, role: Role) -> list[Info]:
        return [
            Info(info.name, np.dtype(info.dtype.name), _arguments.to_shape(info.shape), info.frozen)
            for info in self._handle.infos(role)
        ]

    def get_weight(self, name: str) -> Array:
        """Returns a copy, which is current whatever the device."""
        return self._handle.weight(name)

    def set_weight(self, name: str, value: ArrayLike) -> None:
        self._handle.set_weight(name, _arrays.to_tensor(value, np.float32, "value"))

    def freeze(self, name: str = "", frozen: bool = True) -> None:
        """Has this model's training leave a weight alone, or a layer's, or with no name all of them."""
        self._handle.freeze(name, bool(frozen))

    def get_metadata(self, key: str) -> str | None:
        return self._handle.metadata(key)

    def set_metadata(self, key: str, text: str | None) -> None:
        """The text is saved with the model. None removes the key."""
        self._handle.set_metadata(key, text)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        optimizer: bool = False,
        precision: str | None = None,
        samples: Any = None,
    ) -> dict[str, str]:
        """Writes a .wootz, .onnx or .mlpackage, by the suffix, or leaves what was at the path.

        With `optimizer`, the model that is loaded from a .wootz trains on as this one would.

        `precision` is "float16", which halves the file, or "float32"; by default the model keeps its own.
        `samples` are typical inputs, as `predict` takes them: the layers that would overflow or drift on them
        stay in float32. Returns those layers, each with the reason. The model itself does not change.
        """
        target = Path(os.fsdecode(path))
        kind = _formats.to_write(target)
        if optimizer and target.suffix.lower() != ".wootz":
            raise ValueError("only a .wootz file can hold the optimizer")
        if precision is not None or samples is not None:
            from wootz import _precision

            return _precision.save(self, target, bool(optimizer), precision, samples)
        if kind is Format.CORE_ML:
            from wootz import _coreml

            _coreml.save(self, target)
        else:
            self._handle.save(os.fsencode(target), bool(optimizer))
        return {}


def adopt(native: _native.Model) -> Model:
    model = Model.__new__(Model)
    model._adopt(native)
    return model


def load(path: str | os.PathLike[str], device: str = "auto", *, allow_code: bool = False) -> Model:
    """Reads a .wootz, .onnx, .keras, .h5, .mlmodel or .mlpackage, or a SavedModel's folder.

    The device is "auto", "cpu" or "gpu"; one that cannot be had is an error. Python code in a Keras
    file, such as a Lambda layer's, runs only with `allow_code`.
    """
    source = Path(os.fsdecode(path))
    where = choice(_native.Device, device, "device")
    kind = _formats.to_read(source)
    if kind is Format.NATIVE:
        return adopt(_native.Model.load(os.fsencode(path), where))
    if kind is Format.CORE_ML:
        from wootz import _coreml

        return _coreml.load(source, device)
    from wootz import _tracing

    return adopt(_tracing.load(source, kind, where, allow_code=bool(allow_code)))


def gpu_name() -> str | None:
    """Returns the name of the device that "gpu" stands for, if there is one. It may be a software driver."""
    return _native.gpu_name()


class Future:
    """A prediction under way. Dropping it waits for the end, as does the interpreter's exit."""

    def __init__(self, run: _native.Future, inputs: list[Array]) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._outcome: list[Array] | Exception | None = None
        weakref.finalize(self, _see_out, run, inputs)

    def done(self) -> bool:
        return self._outcome is not None or self._run.is_ready()

    def result(self) -> Any:
        """Waits, and returns what `predict` would, or raises what it would."""
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = self._run.wait()
                except Exception as error:
                    self._outcome = error
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return _one_or_list(self._outcome)


def _see_out(run: _native.Future, inputs: list[Array]) -> None:
    """Keeps the inputs until the run has ended. Unlike the run's destructor, this waits without the GIL."""
    with contextlib.suppress(Exception):
        run.wait()
    inputs.clear()


def _one_or_list(arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def as_list(results: _Result | list[_Result]) -> list[_Result]:
    """Undoes that a model gives its only output bare."""
    return results if isinstance(results, list) else [results]


def arrange(arguments: tuple[Any, ...], wanted: Sequence[Info]) -> list[Array]:
    """Returns an array for each input, from any of the ways to give them."""
    given: Sequence[Any] = arguments
    if len(arguments) == 1:
        (only,) = arguments
        if isinstance(only, Mapping):
            if set(only) != {info.name for info in wanted}:
                raise ValueError(f"the inputs are {[info.name for info in wanted]}, but got {list(only)}")
            given = [only[info.name] for info in wanted]
        elif isinstance(only, list | tuple) and (len(wanted) != 1 or _wraps(only, wanted[0])):
            given = only
    if len(given) != len(wanted):
        raise ValueError(f"the inputs are {[info.name for info in wanted]}, but got {len(given)}")
    return [_arrays.to_tensor(each, info.dtype, info.name) for each, info in zip(given, wanted, strict=True)]


def _wraps(items: Sequence[Any], info: Info) -> bool:
    """Whether a list holds the one input, as opposed to being its rows. The rank tells."""
    return len(items) == 1 and _arrays.as_array(items[0], info.name).ndim == len(info.shape)
