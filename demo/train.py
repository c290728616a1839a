"""An ordinary Keras script: an LSTM learns Python's language reference, a character at a time.

Nothing here knows about Wootz. The last line of output is JSON, for compare.py.
"""

import json
import re
import time
from pydoc_data.topics import topics

import keras
import numpy as np

LENGTH = 64
EPOCHS = 4
PROMPT = "If the class defines a method with that name, it is called with "
WRITTEN_CHARACTERS = 60

keras.utils.set_random_seed(1)
text = re.sub(r"\s+", " ", " ".join(topics.values()))
alphabet, ids = np.unique(list(text), return_inverse=True)
rows = ids[: len(ids) // (LENGTH + 1) * (LENGTH + 1)].reshape(-1, LENGTH + 1).astype("int32")

model = keras.Sequential(
    [
        keras.layers.Embedding(len(alphabet), 32),
        keras.layers.LSTM(64, return_sequences=True),
        keras.layers.Dense(len(alphabet), activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])

start = time.perf_counter()
history = model.fit(rows[:, :-1], rows[:, 1:], epochs=EPOCHS, verbose=2).history
training_seconds = time.perf_counter() - start

start = time.perf_counter()
written = PROMPT
for _ in range(WRITTEN_CHARACTERS):
    context = np.searchsorted(alphabet, list(written[-LENGTH:])).astype("int32")
    written += alphabet[model.predict(context[None], verbose=0)[0, -1].argmax()]
writing_seconds = time.perf_counter() - start

print(f"It goes on: ...{written[LENGTH - 18 :]}")
print(json.dumps({"training": training_seconds, "writing": writing_seconds, "losses": history["loss"]}))
