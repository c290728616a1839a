"""The settings of a run."""

import os
from dataclasses import dataclass

from wootz import _arguments

USUAL_BACKBONE = "timm/resnet18.a1_in1k"
NO_BACKBONE = "none"


@dataclass(frozen=True, kw_only=True)
class Options:
    backbone: str | os.PathLike[str] | None = None
    """A ResNet on the Hugging Face hub or in a folder, or "none" to train from scratch. By default, images
    of up to 64 pixels get "none", and others "timm/resnet18.a1_in1k"."""
    fine_tune: bool = False
    """Whether the backbone is trained too."""
    epochs: int | None = None
    steps: int | None = None
    """Either fixes the length of the run, and turns early stopping off."""
    flip: bool = True
    """False if a mirror changes an image's class."""
    seed: int = 0
    device: str = "auto"
    resume: bool = False
    """Go on from the checkpoint, if there is one."""
    restart: bool = False
    """Drop the checkpoint, if there is one."""
    quiet: bool = False
    """Show no progress."""

    def __post_init__(self) -> None:
        # Numpy's numbers and bools become plain ones, which `random` and the checkpoint's JSON need.
        object.__setattr__(self, "flip", bool(self.flip))
        for name, least in (("epochs", 1), ("steps", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None:
                number = _arguments.integer(value, name)
                if not least <= number < 2**31:
                    raise ValueError(f"'{name}' is {number}, but must be from {least} to 2^31 - 1")
                object.__setattr__(self, name, number)
        for one, other in (("epochs", "steps"), ("resume", "restart")):
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"give '{one}' or '{other}', not both")
