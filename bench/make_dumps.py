"""Writes one step of each workload to a file that wootz_gpu can replay. It needs no data and no GPU."""

import argparse
import gzip
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from contenders import WOOTZ, WORKLOADS, require_wootz
from PIL import Image

# Those that gpu_torch.py also times.
NAMES = (
    *("masked_lstm", "everyday_gru", "long_simplernn", "price_lstm", "poetry_bilstm", "poetry_generate"),
    *("mnist_cnn", "mobilenet", "transformer", "facades_gan"),
)


def write_synthetic_data(folder: Path) -> None:
    """Lays out noise as README.md describes the real data: just enough for each workload's usual shapes."""
    random = np.random.default_rng(1)

    def place(name: str) -> Path:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return folder / name

    def sentence(length: int) -> str:
        """Its words are about as skewed as those of real text, which matters to an embedding's gradient."""
        return " ".join(f"w{word}" for word in (10000 ** random.random(length)).astype(int))

    reviews = (f"{i},{i % 2},5,{sentence(8 + i % 18)}. {sentence(20 + i * 37 % 400)}\n" for i in range(4832))
    place("imdb/train.csv.gz").write_bytes(
        gzip.compress(f"id,label,rating,text\n{''.join(reviews)}".encode(), 1)
    )
    words = [f"w{word}" for word in random.permutation(2689)]
    lines = (" ".join(words[first : first + 9]) for first in range(0, len(words), 9))
    place("lyrics/irish-lyrics-eof.txt").write_text("\n".join(lines))
    place("stocks/sp500-2000.csv").write_text(
        "\n".join(["close", *map(str, random.random(60 + 32).cumsum())])
    )
    place("mnist/train-images-idx3-ubyte.gz").write_bytes(
        gzip.compress(bytes(16) + random.bytes(128 * 28 * 28))
    )
    place("mnist/train-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(bytes(8) + bytes(i % 10 for i in range(128)))
    )
    for kind, count in ("facades/train", 2), ("hymenoptera/train/ants", 8), ("hymenoptera/train/bees", 8):
        for i in range(count):
            Image.fromarray(random.integers(256, size=(128, 256, 3), dtype="uint8")).save(
                place(f"{kind}/{i}.jpg")
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets NAME.pb for each workload")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="workloads; by default, those of gpu_torch.py"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if not (WORKLOADS / f"{name}.py").is_file()]:
        parser.error(f"no such workload: {', '.join(unknown)}")
    require_wootz()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        data = Path(temporary, "data")
        write_synthetic_data(data)
        for name in arguments.names or NAMES:
            dumps = Path(temporary, name)
            dumps.mkdir()
            settings = {"WOOTZ_DEVICE": "cpu", "WOOTZ_TEST_DATA": str(data), "_WOOTZ_DUMP": str(dumps)}
            replace(WOOTZ, settings={**WOOTZ.settings, **settings}).run(WORKLOADS / f"{name}.py")
            # The train step is the largest: it has the optimizer's state, and a whole batch.
            step = max(dumps.glob("*-0.pb"), key=lambda file: file.stat().st_size, default=None)
            if step is None:
                sys.exit(f"the engine ran no part of {name}")
            print(shutil.move(step, arguments.folder / f"{name}.pb"), flush=True)


if __name__ == "__main__":
    main()
