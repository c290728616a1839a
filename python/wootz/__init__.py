"""Wootz makes unchanged TensorFlow and Keras scripts train faster on machines without CUDA.

Installing it is enough. Importing it is only needed to ask for a `report()`, or in a process that
started before the installation, such as a notebook after `%pip install`.
"""

# wootz.pth imports this package into every Python process, so at first it loads only `_activation`,
# which needs nothing that the interpreter has not loaded already; not even `typing`.
from wootz import _activation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wootz._report import Report
del TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["__version__", "report"]


def report() -> "Report":
    """Returns what has run on Wootz so far, what was left to TensorFlow, and why.

    The result prints as tables. It is also a dictionary, with the contents of the `WOOTZ_REPORT` file.
    """
    from wootz._report import Report

    return Report.current()


_activation.start()
