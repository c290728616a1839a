"""Random Keras models, with their data and their training.

A case is a script, which is also its description. Saved in this folder, it runs by itself.
"""

import dataclasses
import warnings

import model_wiring
from cases import unchanged
from model_objectives import head
from model_optimizers import SCALE_FREE, optimizer
from model_script import Code, Script, call

_PREAMBLE = """\
import {keras}
from cases import unchanged
from model_data import Data
from model_parts import parts_for
from model_trial import Trial

layers, parts, jitter = keras.layers, parts_for(keras), globals().get("jitter", unchanged)
keras.backend.clear_session({clearing})
keras.utils.set_random_seed({seed})
"""
_LOOPS = {"fit": 6, "train_on_batch": 1, "eager tape": 1.5, "traced tape": 1.5}
# An eager update is traced at its fourth call.
_FEWEST_EAGER_STEPS = 5


@dataclasses.dataclass
class ModelCase:
    description: str

    def run(self, jitter=unchanged):
        names = {"jitter": jitter}
        # Keras warns of each mask that a layer drops.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(self.description, names)
        return names["trial"].results


def make(seed):
    script, heads = Script(seed), []

    def make_head(x):
        heads.append(head(script, x))
        return heads[-1].layer

    (model_wiring.sequential if script.chance(0.35) else model_wiring.functional)(script, make_head)
    loop = script.weighted(_LOOPS)
    _compile(script, heads, loop)
    batches = script.between(2, 3)
    has_weights = _prepare(script, seed, heads, batches)
    _train(script, heads, loop, batches, has_weights)
    _examine(script)
    preamble = _PREAMBLE.format(
        keras="tf_keras as keras" if script.is_legacy else "keras",
        clearing="" if script.is_legacy else "free_memory=False",
        seed=seed,
    )
    return ModelCase("\n".join([preamble, *script.lines]))


def _one_or_all(items, container=list):
    return container(items) if len(items) > 1 else items[0]


def _compile(script, heads, loop):
    kind, code = optimizer(script)
    if kind in SCALE_FREE:
        script.lines.append("parts.penalize_weights(model)")
        script.amplifies_noise = True
    metrics = _one_or_all([each.metrics for each in heads])
    options = {
        "loss": _one_or_all([each.loss for each in heads]),
        "loss_weights": script.maybe(0.5, [1.0, 0.3]) if len(heads) > 1 else None,
        "weighted_metrics" if script.chance(0.3) else "metrics": metrics if any(metrics) else None,
        "steps_per_execution": script.maybe(0.1, 2, 3) if loop == "fit" else None,
    }
    script.lines.append(call("model.compile", code, **options))


def _prepare(script, seed, heads, batches):
    """Writes the data and the trial. Returns whether the samples have weights."""
    short = 0 if script.has_fixed_batch or script.chance(0.75) else script.between(0, script.batch_size - 1)
    rows = batches * script.batch_size - short
    # The mean of no steps is NaN, which would leave nothing to compare.
    script.lines.append(f"data = {call('Data', seed, rows, blank_rows=not script.divides_by_mask)}")
    x = []
    for value, (kind, *arguments) in script.inputs.items():
        shape = (value.shape[0] + value.open, *value.shape[1:])
        x.append(call(f"data.{kind}", shape, *arguments))
    y = [call(f"data.{kind}", *arguments) for kind, *arguments in (each.targets for each in heads)]
    weights = None
    if script.chance(0.3) and not any("Dice" in each.loss or "Tversky" in each.loss for each in heads):
        weights = _one_or_all([call("data.sample_weights", each.layer.shape[:-1]) for each in heads], tuple)
    varies_length = len(x) == 1 and next(iter(script.inputs)).open
    arguments = Code("model"), script.batch_size, _one_or_all(x, tuple), _one_or_all(y, tuple), weights
    trial = call("Trial", *arguments, jitter=Code("jitter"), varies_length=varies_length or None)
    # Fresh weights give exact zeros and ties. Where noise is amplified, they are mere chance.
    spread = 0.3 if script.amplifies_noise or script.chance(0.8) else 0
    script.lines += [f"trial = {trial}", call("trial.start", spread)]
    if script.chance(0.9):
        script.lines.append("trial.build_early()")
    return weights is not None


def _source(script):
    return script.weighted({"arrays": 5, "tensors": 0.5, "tf.data": 2.5, "generator": 1.5})


def _train(script, heads, loop, batches, has_weights):
    epochs = script.between(1, 2)
    if loop == "fit":
        source, (kind, *_), shape = _source(script), heads[0].targets, heads[0].layer.shape
        has_classes = kind in ("classes", "one_hot") and len(heads) == len(shape) == 1 and not has_weights
        options = {
            "epochs": epochs,
            "shuffle": source in ("arrays", "tensors") and script.chance(0.5),
            "validate": script.maybe(0.1, True),
            "class_weight": script.maybe(0.4 * has_classes, {n: 0.5 + n % 3 for n in range(shape[-1])}),
        }
        script.lines.append(call("trial.fit", source, **options))
    elif loop == "train_on_batch":
        script.lines.append(call("trial.train_on_batches", epochs))
    else:
        traced = loop == "traced tape"
        options = {
            "traced": traced,
            "penalty": script.maybe(0.4 * script.has_second_gradient, True),
            "second_optimizer": script.maybe(0.2, call("keras.optimizers.SGD", 0.02, momentum=0.5)),
        }
        epochs = epochs if traced else -(-_FEWEST_EAGER_STEPS // batches)
        script.lines.append(call("trial.tape_loop", epochs, **options))


def _examine(script):
    """Each way costs a trace, so a case takes only one."""
    ways = {"trial.predict()": 4, call("trial.evaluate", _source(script)): 2, "trial.call()": 3}
    ways["trial.predict_no_rows()"] = 0 if script.has_fixed_batch else 1
    script.lines += [script.weighted(ways), "trial.finish()"]
