"""How a model is trained."""

import dataclasses

from wootz import _native
from wootz._arguments import choice


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """The method is "sgd", "adam", "adamw" or "rmsprop", with Keras's formulas. None is Keras's default."""

    method: str
    learning_rate: float
    _: dataclasses.KW_ONLY
    momentum: float | None = None
    """For Adam, beta 1."""
    rho: float | None = None
    """How much of the mean square stays. For Adam, beta 2."""
    epsilon: float | None = None
    weight_decay: float | None = None
    """Apart from the gradient, and times the rate."""
    nesterov: bool | None = None
    clip_value: float | None = None
    """Bounds each element of the gradients."""
    clip_norm: float | None = None
    """Then bounds the norm of all the gradients together."""
    warmup_steps: int | None = None
    """The rate rises in a line from 0 over so many."""
    schedule: str = "constant"
    """Or "exponential", "staircase", "linear" or "cosine": the rate then falls, after the warm-up, by
    `decay_factor` in `decay_steps`. The last two stay there."""
    decay_steps: int | None = None
    decay_factor: float | None = None

    def _to_native(self) -> _native.Optimizer:
        settings = {name: value for name, value in vars(self).items() if value is not None}
        method = choice(_native.Method, settings.pop("method", None), "method")
        optimizer = _native.Optimizer.defaults(method, settings.pop("learning_rate", None))
        settings["schedule"] = choice(_native.Schedule, self.schedule, "schedule")
        for name, value in settings.items():
            try:
                setattr(optimizer, name, value)
            except TypeError:
                kind = type(getattr(optimizer, name)).__name__
                raise TypeError(f"'{name}' is {value!r}, but must be of type {kind}") from None
        return optimizer
