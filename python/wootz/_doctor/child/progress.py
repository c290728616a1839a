"""What a probe tells its parent: lines of JSON, among all else that goes to standard error.

It names each step before it takes it. So the parent knows where it ended, and whose a warning is.
"""

import json
import os

MARK = "wootz doctor: "

# The steps that the parent tells apart.
LOADING_ENGINE = "loading the engine"
IMPORTING_NATIVE = "importing the native library"
IMPORTING_TENSORFLOW = "importing TensorFlow"
IMPORTING_KERAS = "importing Keras"
IMPORTING_TF_KERAS = "importing tf-keras"


class SelfTestError(Exception):
    """A result is wrong, or came from elsewhere than the device under test."""


def begin(step: str) -> None:
    _send(step=step)


def tell(**facts: object) -> None:
    _send(facts=facts)


def fail(error: Exception) -> None:
    _send(error=str(error) if isinstance(error, SelfTestError) else f"{type(error).__name__}: {error}")


def _send(**message: object) -> None:
    os.write(2, f"\n{MARK}{json.dumps(message)}\n".encode())
