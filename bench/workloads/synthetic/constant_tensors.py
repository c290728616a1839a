"""The model of poetry_v1 with 130 MB of data as constant tensors, so that each step takes every row."""

import os

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tf_keras as keras
from common import measure

ROWS, WORDS = 12038, 2690

tf.compat.v1.disable_eager_execution()
keras.utils.set_random_seed(1)
ids = np.random.default_rng(1).zipf(1.3, (ROWS, 16)) % WORDS
x, y = tf.constant(ids[:, :-1], "float32"), tf.constant(keras.utils.to_categorical(ids[:, -1], WORDS))
model = keras.Sequential(
    [
        keras.layers.Embedding(WORDS, 100, input_length=15),
        keras.layers.Bidirectional(keras.layers.LSTM(150)),
        keras.layers.Dense(WORDS, activation="softmax"),
    ]
)
model.compile(keras.optimizers.legacy.Adam(0.01), "categorical_crossentropy", metrics=["accuracy"])


def epoch():
    return model.fit(x, y, batch_size=32, steps_per_epoch=1, verbose=0).history["loss"][0]


measure(epoch, 1, epochs=2, name="constant_tensors")
