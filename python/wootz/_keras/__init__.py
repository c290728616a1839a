"""The hooks into Keras 3 on TensorFlow."""

import importlib

from wootz import _messages

# Each group of hooks is a module with a function `patches`, and is installed whole or not at all.
_GROUPS = {"training": "fit, evaluate and predict", "recurrent": "the recurrent layers"}


def install() -> None:
    """Installs each group of hooks that fits this Keras, and gives one warning for all the others."""
    problems = []
    for module, subject in _GROUPS.items():
        try:
            patches = importlib.import_module(f"{__name__}.{module}").patches()
        except Exception as error:
            problems.append(f"{subject} ({error})")
            continue
        for patch in patches:
            patch.apply()
    if problems:
        _messages.warn(
            f"this Keras or TensorFlow differs from those we know, so {' and '.join(problems)} "
            "run as they do without Wootz. A newer Wootz may know it."
        )
