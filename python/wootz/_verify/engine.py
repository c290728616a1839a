"""Runs functions and recorded calls on the engine, which needs no plugin for that."""

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._library import LIBRARY_PATH
from wootz._verify.function import PACK, RECURRENT, RECURRENT_GRADIENT, UNPACK, Function, Port
from wootz._verify.recurrent import RESERVE
from wootz._verify.values import Array, TensorList, Value


class _Array(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )

    @classmethod
    def of(cls, array: Array) -> "_Array":
        sizes = (ctypes.c_int64 * array.ndim)(*array.shape)
        return cls(_type_of(array), array.ndim, sizes, array.ctypes.data)

    def copy(self) -> Array:
        array = np.empty(self.sizes[: self.rank], tf.as_dtype(self.type).as_numpy_dtype)
        ctypes.memmove(array.ctypes.data, self.data, array.nbytes)
        return array


_Take = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Array))
_Note = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_double)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARY_PATH))
    text, size, flag = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_bool
    library.wootz_private_run_body.argtypes = [text, size, flag, ctypes.POINTER(_Array), size, _Take]
    library.wootz_private_time_dump.argtypes = [text, flag, _Note]
    library.wootz_error_message.restype = text
    return library


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(_library().wootz_error_message().decode(errors="replace"))


def time_steps(path: Path, device: str, wants_more: Callable[[float], bool]) -> None:
    """Repeats a recorded call once it is warm, and gives `wants_more` the seconds of each."""
    _check(_library().wootz_private_time_dump(os.fsencode(path), device == "gpu", _Note(wants_more)))


def run(
    function: Function, inputs: Sequence[Value], list_outputs: Sequence[bool], device: str
) -> list[Value]:
    graph, arrays = _Writer(), []
    for port, value in zip(function.inputs, inputs, strict=True):
        parts = value.pack() if isinstance(value, TensorList) else [np.asarray(value, order="C")]
        arrays += parts
        graph.add_input(port, [_type_of(part) for part in parts])
    body = graph.finish(function, list_outputs)

    results: list[Array] = []
    take = _Take(lambda array: results.append(array.contents.copy()))
    given = (_Array * len(arrays))(*map(_Array.of, arrays))
    _check(_library().wootz_private_run_body(body, len(body), device == "gpu", given, len(arrays), take))
    rest = iter(results)
    return [
        TensorList.unpack(next(rest), next(rest), next(rest)) if is_list else next(rest)
        for is_list in list_outputs
    ]


def _type_of(array: Array) -> int:
    return int(tf.as_dtype(array.dtype).as_datatype_enum)


class _Writer:
    """Spells a function as a cluster's body."""

    def __init__(self) -> None:
        self._graph = tf.compat.v1.GraphDef()
        self._sources: dict[Port, Port] = {}
        self._counts = {"_Arg": 0, "_Retval": 0}

    def add_input(self, port: Port, types: Sequence[int]) -> None:
        """Several types are those of a packed list."""
        parts = [self._add_numbered("_Arg", [], T={"type": each}) for each in types]
        packing = {"Tin": {"list": {"type": types}}}
        self._sources[port] = parts[0] if len(parts) == 1 else self._add(UNPACK, parts, packing)

    def finish(self, function: Function, list_outputs: Sequence[bool]) -> bytes:
        for port, array in function.constants.items():
            attributes = {
                "dtype": {"type": _type_of(array)},
                "value": {"tensor": tf.make_tensor_proto(array)},
            }
            self._add("Const", [], attributes, port[0])
        for node in function.nodes:
            inputs, attributes = list(node.inputs), dict(node.attributes)
            if node.op == RECURRENT_GRADIENT:
                # The engine sees that this is the function's own forward op, where there is one.
                inputs[RESERVE] = self._add(RECURRENT, inputs[:RESERVE], attributes)[0], 3
            for name, region in node.regions.items():
                attributes[name] = {"s": self._of_region(region, node.attributes["Tin"].list.type)}
            self._add(node.op, inputs, attributes, node.name)
        for port, is_list in zip(function.outputs, list_outputs, strict=True):
            packed = self._add(PACK, [port], {})[0] if is_list else None
            for part in [(packed, index) for index in range(3)] if packed else [port]:
                self._add_numbered("_Retval", [part])
        return bytes(self._graph.SerializeToString())

    @classmethod
    def _of_region(cls, region: Function, types: Sequence[int]) -> bytes:
        writer = cls()
        for port, each in zip(region.inputs, types, strict=True):
            writer.add_input(port, [each])
        return writer.finish(region, [False] * len(region.outputs))

    def _add_numbered(self, op: str, inputs: Sequence[Port], **attributes: Any) -> Port:
        self._counts[op] += 1
        return self._add(op, inputs, {"index": {"i": self._counts[op] - 1}, **attributes})

    def _add(self, op: str, inputs: Sequence[Port], attributes: dict[str, Any], name: str = "") -> Port:
        name = name or f"(added {len(self._graph.node)})"  # No name of TensorFlow's has a space.
        sources = ["{}:{}".format(*self._sources.get(port, port)) for port in inputs]
        node = self._graph.node.add(name=name, op=op, input=sources)
        for key, value in attributes.items():
            node.attr[key].CopyFrom(tf.compat.v1.AttrValue(**value) if isinstance(value, dict) else value)
        return name, 0
