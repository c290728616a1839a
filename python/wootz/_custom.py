"""Ops that the user writes in Python."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import DTypeLike

from wootz import _arguments, _arrays, _native
from wootz._arrays import Array
from wootz._graph import Value, handles, one_or_all, optional_handle


def register_op(
    name: str,
    compute: Callable[..., Any],
    *,
    shapes: Callable[..., Any] | None = None,
    gradient: Callable[[list[Value], list[Value], list[Value]], Sequence[Value | None]] | None = None,
    input_dtypes: Sequence[DTypeLike] = ("float32",),
    output_dtypes: Sequence[DTypeLike] = ("float32",),
    spirv: bytes = b"",
) -> Callable[..., Any]:
    """Adds an op for the life of the process, and returns the function that applies it to values.

    `compute` gets an array for each input and returns the output, or a sequence of them if there are several.
    `shapes` does the same with shapes; without it, each output has the first input's. `gradient` gets the
    inputs, the outputs and the gradients by the outputs, and returns a value for each input, or None for
    zeros. Each may be called on any thread, and more often than the op runs. `spirv` is `compute` as a
    shader, which docs/custom-ops.md describes. A file that has the op loads only after this.
    """
    for role, function in (("compute", compute), ("shapes", shapes), ("gradient", gradient)):
        if not callable(function) and (function is not None or role == "compute"):
            raise TypeError(f"'{role}' must be a function, not {type(function).__name__}")
    if len(spirv) % 4:
        raise ValueError(f"'spirv' has {len(spirv)} bytes, but must be words of 4")
    count = len(output_dtypes)

    def each_output(results: Any, role: str) -> Sequence[Any]:
        if count == 1:
            return [results]
        if not isinstance(results, list | tuple) or len(results) != count:
            raise ValueError(f"'{role}' must return a list or a tuple of {count}, one for each output")
        return results

    def output_shapes(inputs: list[list[int]]) -> list[list[int]]:
        if shapes is None:
            return [inputs[0]] * count
        results = each_output(shapes(*map(tuple, inputs)), "shapes")
        return [_arguments.integers(shape, "shapes") for shape in results]

    def fill(inputs: list[Array], outputs: list[Array]) -> None:
        # These are the engine's own buffers, which the user's function must neither keep nor change.
        results = each_output(compute(*(array.copy() for array in inputs)), "compute")
        for output, result in zip(outputs, results, strict=True):
            array = _arrays.to_tensor(result, output.dtype, "the result of compute")
            if array.shape != output.shape:
                raise ValueError(f"'compute' gave the shape {array.shape}, but 'shapes' gave {output.shape}")
            output[...] = array

    def input_gradients(*lists: list[_native.Value]) -> list[_native.Value | None]:
        assert gradient is not None
        results = gradient(*([Value(each) for each in values] for values in lists))
        if not isinstance(results, list | tuple):
            raise TypeError("'gradient' must return a list or a tuple, with an entry for each input")
        return [optional_handle(result, "the result of gradient") for result in results]

    _native.register_op(
        name,
        [_arguments.dtype(dtype, "input_dtypes") for dtype in input_dtypes],
        [_arguments.dtype(dtype, "output_dtypes") for dtype in output_dtypes],
        output_shapes,
        fill,
        None if gradient is None else input_gradients,
        bytes(spirv),
    )

    def apply(*inputs: Value) -> Any:
        return one_or_all(_native.custom(name, handles(inputs, "inputs"), count))

    return apply
