"""Random optimizers and schedules."""

from model_script import Code, call

# Many gradients are zero but for rounding, as of a bias before a norm. With the usual epsilon, Adam and its
# kin would turn that noise into whole steps. This one also keeps a gradient's size visible in the step.
_EPSILON = 0.01
# These have no such remedy. Their weights get a penalty, so that no gradient is zero.
SCALE_FREE = ("Adafactor", "Lamb", "Lion", "Muon")


def _own_options(script):
    """The options of each optimizer."""
    moments = {"beta_1": script.maybe(0.3, 0.5), "beta_2": script.maybe(0.5, 0.9), "epsilon": _EPSILON}
    momentum = script.maybe(0.5, 0.5, 0.9)
    return {
        "SGD": {"momentum": momentum, "nesterov": script.maybe(0.4, True)},
        "Adam": {**moments, "amsgrad": script.maybe(0.3, True)},
        "AdamW": {**moments, "amsgrad": script.maybe(0.2, True)},
        "RMSprop": {"momentum": momentum, "centered": script.maybe(0.3, True), "epsilon": _EPSILON},
        "Adamax": moments,
        "Nadam": moments,
        "Adagrad": {"initial_accumulator_value": script.maybe(0.3, 0.5)},
        "Adadelta": {"rho": script.maybe(0.5, 0.8), "epsilon": _EPSILON},
        "Ftrl": {
            "l1_regularization_strength": script.maybe(0.5, 0.001),
            "l2_regularization_strength": script.maybe(0.5, 0.01),
            "l2_shrinkage_regularization_strength": script.maybe(0.3, 0.01),
        },
        "Adafactor": {"relative_step": script.maybe(0.5, False)},
        "Lion": {"beta_2": script.maybe(0.5, 0.9)},
        "Lamb": moments,
        "Muon": {"epsilon": _EPSILON, "ns_steps": 2},
        "ScheduleFreeAdamW": {**moments, "warmup_steps": script.maybe(0.5, 2)},
    }


def _schedule(script, rate):
    kind, *arguments = script.pick(
        ("ExponentialDecay", rate, 2, 0.5, script.chance(0.5)),
        ("InverseTimeDecay", rate, 2, 0.5, script.chance(0.5)),
        ("PolynomialDecay", rate, 3, rate / 10, script.pick(0.5, 1.0, 2.0), script.chance(0.5)),
        ("PiecewiseConstantDecay", [1, 3], [rate, rate / 2, rate / 4]),
        ("CosineDecay", rate, 4, 0.1),
        ("CosineDecay", rate / 4, 4, 0.1, "warm_up", rate, 2),
        ("CosineDecayRestarts", rate, 3, 1.5),
    )
    return call(f"keras.optimizers.schedules.{kind}", *arguments)


def optimizer(script):
    """Returns the kind, and the call that makes it."""
    is_old = script.is_legacy and script.chance(0.5)
    weights = {"SGD": 10, "Adam": 5, "RMSprop": 3} | dict.fromkeys(["Adamax", "Adagrad", "Adadelta"], 1)
    weights |= {"Nadam": 1, "Ftrl": 1}
    if not is_old:
        weights |= {"AdamW": 2, "Adafactor": 0.7, "Lion": 0.7}
    if not script.is_legacy:
        weights |= {"Lamb": 0.7, "Muon": 0.5, "ScheduleFreeAdamW": 0.5}
    kind = script.weighted(weights)
    options = _own_options(script)[kind]
    rate = 0.003 if kind in SCALE_FREE else 0.01 if kind.startswith("Adam") or kind == "Nadam" else 0.02
    if script.chance(0.25) and not (is_old and kind == "Nadam") and kind != "Adafactor":
        rate = _schedule(script, rate)
    if clipping := script.maybe(0.3, "clipnorm", "clipvalue", "global_clipnorm"):
        options[clipping] = script.pick(0.05, 0.5)
    if not is_old:
        options["weight_decay"] = script.maybe(0.2, 0.1)
        if script.chance(0.1):
            options |= {"use_ema": True, "ema_momentum": 0.7, "ema_overwrite_frequency": script.maybe(0.5, 2)}
    if not script.is_legacy:
        options["gradient_accumulation_steps"] = script.maybe(0.08, 2, 3)
    if script.is_legacy and not is_old:
        options["jit_compile"] = script.maybe(0.5, False)
    code = call(f"keras.optimizers.{'legacy.' * is_old}{kind}", rate, **options)
    if not script.is_legacy and script.chance(0.03):
        code = Code(f"keras.optimizers.LossScaleOptimizer({code}, dynamic_growth_steps=2)")
    return kind, code
