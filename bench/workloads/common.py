"""Data loading and timing for the workloads. Nothing here knows about wootz."""

import collections
import csv
import gzip
import json
import os
import re
import resource
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

# race.py sets this from its --data option.
DATA = Path(os.environ.get("WOOTZ_TEST_DATA", "data"))


def words(text):
    return re.findall(r"[a-z0-9']+", text.lower().replace("<br />", " "))


def vocabulary(texts, size=None):
    """Maps words to 1.. by falling frequency; 0 is left for padding."""
    counts = collections.Counter(w for text in texts for w in text)
    return {w: i + 1 for i, (w, _) in enumerate(counts.most_common(size))}


def pad_left(rows, length):
    padded = np.zeros((len(rows), length), "int32")
    for target, row in zip(padded, rows):
        if row:
            target[-len(row[-length:]) :] = row[-length:]
    return padded


def imdb(count, length, first_sentence=False):
    """Returns ids below 10,000, padded on the left, and 0/1 labels."""
    with gzip.open(DATA / "imdb/train.csv.gz", "rt", encoding="utf-8") as f:
        rows = list(csv.DictReader(f))[:count]
    texts = [words(r["text"].split(".")[0] if first_sentence else r["text"]) for r in rows]
    index = vocabulary(texts, 9999)
    x = pad_left([[index[w] for w in t if w in index] for t in texts], length)
    return x, np.array([r["label"] for r in rows], "float32")


def lyrics():
    """Returns the lines as lists of ids, and the number of ids."""
    lines = [words(s) for s in (DATA / "lyrics/irish-lyrics-eof.txt").read_text().splitlines()]
    index = vocabulary(lines)
    return [[index[w] for w in line] for line in lines], len(index) + 1


def next_word_pairs(count):
    lines, size = lyrics()
    prefixes = pad_left([line[: i + 1] for line in lines for i in range(1, len(line))], 16)[:count]
    return prefixes[:, :-1], np.eye(size, dtype="float32")[prefixes[:, -1]], size


def price_windows(count, length):
    with open(DATA / "stocks/sp500-2000.csv") as f:
        close = np.array([r["close"] for r in csv.DictReader(f)], "float32")
    close = (close - close.min()) / (close.max() - close.min())
    windows = np.lib.stride_tricks.sliding_window_view(close, length + 1)[-count:]
    return windows[:, :-1, None].copy(), windows[:, -1:].copy()


def mnist(count):
    def idx(name, header):
        return np.frombuffer(gzip.decompress((DATA / "mnist" / name).read_bytes())[header:], "uint8")

    images = idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)[:count]
    return images.astype("float32") / 255, idx("train-labels-idx1-ubyte.gz", 8)[:count].astype("int32")


def images(paths, width, height):
    """Returns pixels in [-1, 1]."""
    pixels = [np.asarray(Image.open(p).convert("RGB").resize((width, height))) for p in paths]
    return np.stack(pixels).astype("float32") / 127.5 - 1


def measure(epoch, steps, epochs=4, **labels):
    """Runs `epoch`, which takes `steps` steps and returns a loss, and prints one line of JSON.

    The first run carries tracing and compiling; the step time is the best of the others.
    `labels` are added to the line.
    """
    seconds, losses = [], []
    for _ in range(epochs):
        start = time.perf_counter()
        losses.append(float(epoch()))
        seconds.append(time.perf_counter() - start)
    best = min(seconds[1:])
    # macOS counts bytes, and Linux kilobytes.
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    result = {"ms": best / steps * 1e3, "warm_up_s": seconds[0] - best, "peak_mb": peak_mb, "losses": losses}
    print(json.dumps(result | labels))


def measure_fit(model, x, y, batch_size, **labels):
    def epoch():
        return model.fit(x, y, batch_size=batch_size, shuffle=False, verbose=0).history["loss"][0]

    measure(epoch, -(-len(x) // batch_size), **labels)
