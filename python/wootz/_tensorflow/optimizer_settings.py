"""Snapshots of all that an optimizer's update reads from Python, and a trace of it would freeze.

Each function declines where the update would run code that is not Keras's own, whose effects are unknown.
"""

import types
from typing import Any

import numpy as np
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from wootz._tensorflow.declining import DeclinedError

_KNOWN_CODE = ("keras.src.", "tf_keras.src.", "wootz.")
_SCALARS = (bool, int, float, str, np.generic, types.NoneType)
# The other private attributes that are not scalars hold the slots, which come with their variables.
_PRIVATE_SETTINGS = ("_learning_rate", "_current_learning_rate", "_hyper", "_iterations")


def of_optimizer(optimizer: Any, calls_schedule: bool) -> object:
    _require_known(type(optimizer).__module__, type(optimizer))
    settings = [_describe(getattr(type(optimizer), "update_step", None))]
    for name, value in vars(optimizer).items():
        if name == "_learning_rate" and callable(value) and not calls_schedule:
            continue
        is_setting = isinstance(value, _SCALARS) or not name.startswith("_") or name in _PRIVATE_SETTINGS
        if is_setting or isinstance(value, types.FunctionType | types.MethodType):
            settings.append((name, _describe(value)))
    return tuple(settings)


def of_variable(variable: Any) -> object:
    constraint = getattr(variable, "constraint", None)
    return _describe(constraint), getattr(variable, "overwrite_with_gradient", False)


def _describe(value: Any) -> object:
    """Returns what changes whenever the value does, as far as a trace can see."""
    if isinstance(value, _SCALARS):
        return type(value), value
    if type(value) is EagerTensor:
        return EagerTensor, value._id
    if type(resource := getattr(value, "_value", value)) is ResourceVariable:
        return ResourceVariable, resource._unique_id
    if isinstance(value, list | tuple):
        return tuple(map(_describe, value))
    if isinstance(value, dict):
        return tuple((name, _describe(item)) for name, item in value.items())
    if isinstance(value, types.FunctionType):
        _require_known(value.__globals__.get("__name__", ""), value)
        return value
    _require_known(type(value).__module__, type(value))
    return type(value), _describe(vars(value))


def _require_known(module: str, what: Any) -> None:
    if not module.startswith(_KNOWN_CODE):
        raise DeclinedError(f"it uses {what.__name__}, which is not Keras's own and must run at each step")
