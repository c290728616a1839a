"""Trains a tiny model for long, and prints what the process holds after each epoch.

Arguments: "fixed" or "changing" shapes, the epochs, and the steps in each.
"""

import itertools
import json
import sys

import keras
import numpy as np
import usage
from keras import layers

WORDS, BATCH, LENGTH = 50, 8, 6

shapes, epochs, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
keras.utils.set_random_seed(1)
random = np.random.default_rng(1)
holdings = []


def samples(count, length):
    x = random.integers(WORDS, size=(count, length), dtype="int32")
    return x, (x[:, -1:] % 2).astype("float32")


def changing_batches():
    """No shape comes twice in 6,000 steps. They are shuffled, so that later ones are no larger."""
    sizes = list(itertools.product(range(2, 77), range(2, 82)))
    # Workspaces grow to fit the largest, so that one comes first.
    yield samples(*sizes.pop())
    for count, length in itertools.cycle(random.permutation(sizes)):
        yield samples(count, length)


def note_holdings(*_):
    holdings.append(usage.holdings())


model = keras.Sequential(
    [
        layers.Embedding(WORDS, 8, mask_zero=True),
        layers.LSTM(8, dropout=0.1),
        layers.BatchNormalization(),
        layers.Dense(1, "sigmoid"),
    ]
)
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
if shapes == "fixed":
    x, y = samples(steps * BATCH - 3, LENGTH)
    data = {"x": x, "y": y, "batch_size": BATCH}
else:
    data = {"x": changing_batches(), "steps_per_epoch": steps, "shuffle": False}
history = model.fit(
    **data,
    epochs=epochs,
    validation_data=samples(2 * BATCH + 5, LENGTH),
    validation_batch_size=BATCH,
    callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=note_holdings)],
    verbose=0,
).history
result = {
    "holdings": holdings,
    "steps": int(model.optimizer.iterations),
    "losses": history["loss"],
    "calls": {device: usage.engine_total("calls", device) for device in ("cpu", "gpu")},
    "compilations": usage.engine_total("compilations"),
}
print(json.dumps(result))
