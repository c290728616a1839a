"""Under `fit`, grouped convolutions run in the engine, where Keras would give them to XLA."""

import keras
import pytest
from keras import layers
from recording import engine_calls, new_reasons, numbers, reasons_left
from support import assert_same

STACKS = {
    1: lambda: [layers.Conv1D(6, 3, groups=2, padding="causal"), layers.Conv1D(12, 2, strides=2, groups=6)],
    2: lambda: [
        layers.Conv2D(6, (3, 2), strides=(1, 2), groups=2, activation="tanh"),
        layers.Conv2D(12, 3, groups=6, padding="same", dilation_rate=2),
    ],
}


def train(rank):
    model, calls, reasons = keras.Sequential(STACKS[rank]()), engine_calls(), reasons_left()
    model.compile("sgd", "mse")
    x = numbers(4, *[7] * rank, 4)
    model.fit(x, numbers(*model.compute_output_shape(x.shape)), batch_size=2, verbose=0)
    return model.get_weights(), engine_calls() - calls, new_reasons(reasons)


@pytest.mark.parametrize("rank", STACKS)
def test_training_follows_stock(twins, rank):
    (expected, *_), (actual, calls, reasons) = twins.run(train, rank)
    assert_same(actual, expected)
    assert calls == 2, reasons
