"""Shows the engine's GPU to `tf.config`, `tf.test` and tf.distribute, as scripts for tensorflow-metal expect.

The hooks sit on TensorFlow's context, under all the aliases of the public functions.
"""

import functools
from typing import Any

from tensorflow.core.framework.device_attributes_pb2 import DeviceAttributes
from tensorflow.python.client import device_lib
from tensorflow.python.distribute.mirrored_strategy import MirroredExtended
from tensorflow.python.distribute.one_device_strategy import OneDeviceExtended
from tensorflow.python.eager.context import Context, LogicalDevice, PhysicalDevice, context_safe
from tensorflow.python.framework import config

from wootz import _library
from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import gpu

_PHYSICAL = PhysicalDevice("/physical_device:GPU:0", "GPU")
_LOGICAL = LogicalDevice("/device:GPU:0", "GPU")
_HOST = "/device:CPU:0"


class _OurGpu:
    """Answers, with methods of the same names, what the context is asked about our GPU."""

    def __init__(self) -> None:
        self._growth: bool | None = None
        self._configuration: Any = None

    def get_device_details(self) -> dict[str, str]:
        return {"device_name": gpu.name()}

    def get_memory_growth(self) -> bool | None:
        return self._growth

    def set_memory_growth(self, enable: bool) -> None:
        self._growth = enable  # The engine only ever takes what it needs.

    def get_logical_device_configuration(self) -> Any:
        return self._configuration

    def set_logical_device_configuration(self, virtual_devices: Any) -> None:
        megabytes = [device.memory_limit for device in virtual_devices]
        if None in megabytes:
            raise ValueError("A logical device on a GPU needs a memory_limit")
        if megabytes:
            _library.limit_gpu_memory(int(sum(megabytes) * 2**20))
        self._configuration = virtual_devices

    def get_memory_info(self) -> dict[str, int]:
        return _library.gpu_memory()

    def reset_memory_stats(self) -> None:
        _library.reset_peak_gpu_memory()


def patches() -> list[Patch]:
    ours = _OurGpu()

    def answer(method: str, parameters: str, is_ours: Function = _is_ours) -> Patch:
        wrapper = functools.partial(_wrap_question, is_ours, getattr(ours, method))
        return wrap(Context, method, parameters, wrapper)

    def listing(method: str, device: Any, exists: Function) -> Patch:
        return wrap(Context, method, "self device_type", functools.partial(_wrap_list, device, exists))

    if (runtime := context_safe()) is not None:
        _yield_to_tensorflow(runtime)
    return [
        listing("list_physical_devices", _PHYSICAL, gpu.name),
        listing("get_visible_devices", _PHYSICAL, gpu.is_visible),
        listing("list_logical_devices", _LOGICAL, gpu.is_visible),
        answer("get_device_details", "self device"),
        answer("get_memory_growth", "self dev"),
        answer("set_memory_growth", "self dev enable"),
        answer("get_logical_device_configuration", "self dev"),
        answer("set_logical_device_configuration", "self dev virtual_devices"),
        answer("get_memory_info", "self dev", gpu.is_named_by),
        answer("reset_memory_stats", "self dev", gpu.is_named_by),
        wrap(Context, "set_visible_devices", "self devices device_type", _wrap_set_visible),
        wrap(Context, "_initialize_physical_devices", "self reinitialize", _wrap_discovery),
        wrap(device_lib, "list_local_devices", "session_config", _wrap_list_local),
        wrap(
            MirroredExtended, "__init__", "self container_strategy devices cross_device_ops", _wrap_mirrored
        ),
        wrap(OneDeviceExtended, "__init__", "self container_strategy device", _wrap_one_device),
        _determinism_patch(),
    ]


def _is_ours(device: Any) -> bool:
    return bool(device == _PHYSICAL and gpu.name())


def _wrap_question(is_ours: Function, answer: Function, stock: Function) -> Function:
    def ask(self: Any, device: Any, *values: Any) -> Any:
        return answer(*values) if is_ours(device) else stock(self, device, *values)

    return ask


def _wrap_list(device: Any, exists: Function, stock: Function) -> Function:
    def list_devices(self: Any, device_type: str | None = None) -> Any:
        devices = stock(self, device_type)
        is_shown = device_type in (None, "GPU") and gpu.script_is_asking() and exists()
        return [*devices, device] if is_shown else devices

    return list_devices


def _wrap_list_local(stock: Function) -> Function:
    def list_local_devices(session_config: Any = None) -> Any:
        devices = stock(session_config)
        if gpu.script_is_asking() and gpu.is_visible():
            description = f"device: 0, name: {gpu.name()}, pci bus id: <undefined>"
            ours = DeviceAttributes(name=_LOGICAL.name, device_type="GPU", physical_device_desc=description)
            devices.append(ours)
        return devices

    return list_local_devices


def _wrap_set_visible(stock: Function) -> Function:
    def set_visible_devices(self: Any, devices: Any, device_type: str | None = None) -> None:
        given = devices if isinstance(devices, list) else [devices]
        if device_type not in (None, "GPU") or self.list_physical_devices("GPU"):
            stock(self, devices, device_type)
            return
        others = [device for device in given if not _is_ours(device)]
        is_shown = len(others) < len(given)
        # With only our GPU named, TensorFlow must still keep its CPU.
        stock(self, others, "GPU" if is_shown and not others else device_type)
        gpu.hide(not is_shown)

    return set_visible_devices


def _wrap_discovery(stock: Function) -> Function:
    def discover(self: Any, reinitialize: bool = False) -> None:
        is_new = reinitialize or self._physical_devices is None
        stock(self, reinitialize)
        if is_new:
            _yield_to_tensorflow(self)

    return discover


def _yield_to_tensorflow(runtime: Any) -> None:
    """Where TensorFlow has a GPU, what it runs on the CPU is meant to be there."""
    if any(device.device_type == "GPU" for device in runtime._physical_devices or ()):
        gpu.hide(True)


def _wrap_mirrored(stock: Function) -> Function:
    def initialize(
        self: Any, container_strategy: Any, devices: Any = None, cross_device_ops: Any = None
    ) -> None:
        if isinstance(devices, list | tuple) and len(devices) == 1 and gpu.is_named_by(devices[0]):
            devices = [_HOST]
        stock(self, container_strategy, devices, cross_device_ops)

    return initialize


def _wrap_one_device(stock: Function) -> Function:
    def initialize(self: Any, container_strategy: Any, device: Any) -> None:
        stock(self, container_strategy, _HOST if gpu.is_named_by(device) else device)

    return initialize


def _determinism_patch() -> Patch:
    stock = config._pywrap_determinism.enable

    def enable(enabled: bool) -> None:
        stock(enabled)
        _library.note_determinism(enabled)

    return Patch(config._pywrap_determinism, "enable", enable)


def catch_up() -> None:
    """Passes on what was set before the hooks came. Asking earlier would fix TensorFlow's answer."""
    if config.is_op_determinism_enabled():
        _library.note_determinism(True)
