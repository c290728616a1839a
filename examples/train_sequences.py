"""Trains a GRU to tell whether the word 1 comes before the word 2, saves it, and loads it again.

python train_sequences.py MODEL.wootz
"""

import sys

import numpy as np
from numpy.typing import NDArray

import wootz
from wootz import layers, losses, ops

WORDS, STEPS = 10, 12
generator = np.random.default_rng(0)


def sentences(count: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Returns rows of 4 to 12 ids, with zeros after them, and the answer for each."""
    ids = np.zeros((count, STEPS), np.int64)
    for row, length in zip(ids, generator.integers(4, STEPS + 1, count), strict=True):
        row[:length] = generator.permutation([1, 2, *generator.integers(3, WORDS, length - 2)])
    return ids, (ids == 1).argmax(axis=1) < (ids == 2).argmax(axis=1)


def build_model() -> wootz.Model:
    graph = wootz.Graph(seed=1)
    ids = graph.input("ids", (None, None), "int64")
    answers = graph.input("answers", (None,))

    x = layers.embedding(ids, WORDS, 8)
    x = layers.recurrent(x, "gru", 16, mask=ids != 0).y
    logits = layers.dense(x, 1)[:, 0]

    model = wootz.Model(ids, ops.sigmoid(logits))
    optimizer = wootz.Optimizer("adam", 0.02, clip_norm=1)
    model.compile([ids, answers], losses.binary_cross_entropy(logits, answers), optimizer)
    return model


def main(path: str) -> None:
    model = build_model()
    for step in range(1, 201):
        loss = model.train(*sentences(32))
        if step % 50 == 0:
            print(f"step {step}: loss {loss:.4f}")
    model.save(path)

    ids, answers = sentences(1000)
    print(f"test accuracy: {np.mean((wootz.load(path).predict(ids) > 0.5) == answers):.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: train_sequences.py MODEL.wootz")
    main(sys.argv[1])
