"""Wootz makes unchanged TensorFlow and Keras scripts train faster on machines without CUDA.

Installing it is enough. Importing it is only needed to ask for a `report()`, or in a process that
started before the installation, such as a notebook after `%pip install`.

It also builds, trains, saves and runs models with no TensorFlow: see `Graph`, `Model` and `load`.
"""

# wootz.pth imports this package into every Python process, so at first it loads only `_activation`,
# which needs nothing that the interpreter has not loaded already; not even `typing`.
from wootz import _activation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wootz import layers, linalg, losses, ops, recurrent
    from wootz._custom import register_op
    from wootz._graph import Graph, Value
    from wootz._model import Future, Info, Model, gpu_name, load
    from wootz._optimizer import Optimizer
    from wootz._report import Report
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'wootz' has no attribute {name!r}")
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"wootz.{module}"), name))
        return import_module(f"wootz.{name}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


del TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Future",
    "Graph",
    "Info",
    "Model",
    "Optimizer",
    "Value",
    "__version__",
    "gpu_name",
    "layers",
    "linalg",
    "load",
    "losses",
    "ops",
    "recurrent",
    "register_op",
    "report",
]

# The native API's names are imported on first use: these from their modules, and the others as modules.
_HOMES = {
    "_custom": ("register_op",),
    "_graph": ("Graph", "Value"),
    "_model": ("Future", "Info", "Model", "gpu_name", "load"),
    "_optimizer": ("Optimizer",),
}


def report() -> "Report":
    """Returns what has run on Wootz so far, what was left to TensorFlow, and why.

    The result prints as tables. It is also a dictionary, with the contents of the `WOOTZ_REPORT` file.
    """
    from wootz._report import current_report

    return current_report()


_activation.start()
