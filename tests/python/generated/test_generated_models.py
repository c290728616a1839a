"""A quick run of the generated Keras models, and proof that a wrong gradient would show in their results."""

from pathlib import Path

import model_cases
import numpy as np
import pytest
from cases import Outcome
from judging import Verdict, judge
from run import Runner

# Masks, attention, tf-keras, a convolution, and a tape loop: each is cheap to trace.
QUICK_SEEDS = (12, 13, 14, 15, 22)


def test_models_agree_with_stock(tmp_path):
    # Mesa's cache stays where the C++ tests have filled it.
    caches = {"XDG_CACHE_HOME": tmp_path, "MESA_SHADER_CACHE_DIR": Path.home() / ".cache"}
    with Runner("model_cases", second_opinions={}, **caches) as runner:
        for seed in QUICK_SEEDS:
            for device, (verdict, reason) in runner.check(seed).items():
                assert verdict is Verdict.SAME, f"seed {seed} on {device}: {reason}\n{runner.describe(seed)}"
        for verdicts in runner.engine_verdicts.values():
            assert verdicts.total() == len(QUICK_SEEDS)


def test_each_seed_gives_a_script_of_its_own():
    bodies = set()
    for seed in range(500):
        script = model_cases.make(seed).description
        assert script == model_cases.make(seed).description
        compile(script, f"seed {seed}", "exec")
        bodies.add(script[script.index("keras.Input") : script.index("data = ")])
    assert len(bodies) == 500


@pytest.mark.parametrize("optimizer", ["Adam", "Lion"])
def test_a_gradient_that_is_slightly_too_large_is_noticed(optimizer):
    """With their default settings, these optimizers take the same steps whatever a gradient's size."""
    import keras
    from model_trial import Trial

    def outcome(factor):
        keras.backend.clear_session(free_memory=False)
        keras.utils.set_random_seed(0)
        inflate = keras.layers.Lambda(lambda x: x + factor * (x - keras.ops.stop_gradient(x)))
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2), inflate])
        model.compile(optimizer, "mse", run_eagerly=True)
        data = np.random.default_rng(0).normal(size=(4, 5)).astype("float32")
        trial = Trial(model, 2, data[:, :3], data[:, 3:])
        trial.start(0.3)
        trial.train_on_batches(epochs=1)
        trial.finish()
        return Outcome(trial.results)

    assert judge(outcome(0), outcome(0))[0] is Verdict.SAME
    assert judge(outcome(0.01), outcome(0))[0] is Verdict.DIFFERENT
