"""Times the workloads' steps and a large GEMM in PyTorch, as wootz_gpu times them in Wootz.

It runs in float32 with TF32 off, on synthetic data, and needs only torch. Given wootz_gpu's output, it
compares the two, and exits with 1 where Wootz misses a target.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from workloads.pytorch import models

# A step takes its batch from the host, and ends when its result is back there.
Step = Callable[[], object]

WORDS = 2690  # Of the lyrics.


def ids(rows: int, length: int, words: int = 10000) -> torch.Tensor:
    """Words about as skewed as those of real text, with a third of padding on the right."""
    drawn = (words ** torch.rand(rows, length)).long().clamp(max=words - 1)
    return drawn * (torch.arange(length) < torch.randint(length // 3, length + 1, (rows, 1)))


def training(
    model: Any, optimizer: Any, loss_of: Any, x: torch.Tensor, y: torch.Tensor, **options: object
) -> Step:
    updater = optimizer(model.parameters(), **options)
    device, x, y = x.device, x.cpu(), y.cpu()

    def step() -> object:
        loss = loss_of(model(x.to(device)), y.to(device))
        updater.zero_grad()
        loss.backward()
        updater.step()
        return loss.item()

    return step


def sentiment(model: Any, x: torch.Tensor, optimizer: Any = torch.optim.Adam, **options: object) -> Step:
    labels = torch.rand(len(x)).round()
    return training(model, optimizer, functional.binary_cross_entropy_with_logits, x, labels, **options)


def classifier(model: Any, x: torch.Tensor, classes: int, optimizer: Any, **options: object) -> Step:
    labels = torch.randint(classes, (len(x),))
    return training(model, optimizer, functional.cross_entropy, x, labels, fused=True, **options)


def price_lstm() -> Step:
    x, y = torch.rand(32, 60, 1), torch.rand(32, 1)
    return training(models.PriceLstm(), torch.optim.Adam, functional.mse_loss, x, y, fused=True)


def poetry_generate() -> Step:
    model, device, text = models.Poet(WORDS).eval(), torch.get_default_device(), ids(1, 15, WORDS).cpu()

    def step() -> object:
        with torch.inference_mode():
            return model(text.to(device)).softmax(1).cpu()

    return step


def facades_gan() -> Step:
    nets = models.Generator(), models.Generator(), models.critic(), models.critic()
    to_map, to_photo, map_critic, photo_critic = nets
    optimizers = [torch.optim.Adam(net.parameters(), 2e-4, (0.5, 0.999), fused=True) for net in nets]
    device, images = torch.get_default_device(), (torch.rand(2, 2, 3, 128, 128) * 2 - 1).cpu()

    def miss(scores: torch.Tensor, target: float) -> torch.Tensor:
        return (scores - target).square().mean()

    def step() -> object:
        photo, label_map = images.to(device)
        fake_map, fake_photo = to_map(photo), to_photo(label_map)
        cycle = 10 * ((to_photo(fake_map) - photo).abs() + (to_map(fake_photo) - label_map).abs()).mean()
        map_score, photo_score = map_critic(fake_map), photo_critic(fake_photo)
        losses = (
            cycle + miss(map_score, 1),
            cycle + miss(photo_score, 1),
            miss(map_critic(label_map), 1) + miss(map_score, 0),
            miss(photo_critic(photo), 1) + miss(photo_score, 0),
        )
        for net, loss in zip(nets, losses, strict=True):
            net.zero_grad()
            loss.backward(inputs=list(net.parameters()), retain_graph=True)
        for optimizer in optimizers:
            optimizer.step()
        return cycle.item()

    return step


def gemm() -> Step:
    a, b = torch.rand(2, 4096, 4096) - 0.5
    return lambda: (a @ b)[0, 0].item()


class Race(NamedTuple):
    target: float
    """The least share of PyTorch's speed."""
    prepare: Callable[[], Step]


RACES = {
    "gemm/4096x4096x4096": Race(0.75, gemm),
    "masked_lstm": Race(1.5, lambda: sentiment(models.MaskedLstm(), ids(32, 25), fused=True)),
    "everyday_gru": Race(1.5, lambda: sentiment(models.EverydayGru(), ids(32, 80), torch.optim.RMSprop)),
    "long_simplernn": Race(1.5, lambda: sentiment(models.LongSimpleRnn(), ids(128, 500), fused=True)),
    "price_lstm": Race(1.5, price_lstm),
    "poetry_bilstm": Race(
        1.5, lambda: classifier(models.Poet(WORDS), ids(32, 15, WORDS), WORDS, torch.optim.Adam)
    ),
    "poetry_generate": Race(1.5, poetry_generate),
    "mnist_cnn": Race(
        0.6, lambda: classifier(models.mnist_cnn(), torch.rand(128, 1, 28, 28), 10, torch.optim.Adam)
    ),
    "mobilenet": Race(
        0.6,
        lambda: classifier(
            models.mobilenet(), torch.rand(16, 3, 128, 128), 2, torch.optim.SGD, lr=1e-6, momentum=0.9
        ),
    ),
    "transformer": Race(
        0.6, lambda: sentiment(models.Transformer(), ids(32, 128), torch.optim.AdamW, lr=1e-4, fused=True)
    ),
    "facades_gan": Race(0.6, facades_gan),
}


def median_ms(step: Step, seconds: float) -> float:
    for _ in range(3):  # cuDNN tries its algorithms.
        step()
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def read_times(output: Path) -> dict[str, float]:
    """Returns the GPU's milliseconds from those rows of wootz_gpu that passed its check."""
    rows = [line.split() for line in output.read_text().splitlines()]
    return {row[0]: float(row[1]) for row in rows if row and row[0] in RACES and row[-1] == "ok"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(RACES)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to time each")
    parser.add_argument("--against", type=Path, metavar="FILE", help="what wootz_gpu printed")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in RACES]:
        parser.error(f"no such step: {', '.join(unknown)}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device; --device cpu runs without one")
    if arguments.against and not arguments.against.is_file():
        parser.error(f"there is no file {arguments.against}")
    ours = read_times(arguments.against) if arguments.against else {}

    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(
        f"PyTorch {torch.__version__} on",
        torch.cuda.get_device_name() if arguments.device == "cuda" else "the CPU",
    )
    print(
        f"{'':22}{'torch ms':>10}"
        + (f"{'wootz ms':>10}{'speed':>8}{'target':>8}" if arguments.against else "")
    )
    misses = 0
    for name in arguments.names or RACES:
        with torch.device(arguments.device):  # Left on, this would slow every op of the step.
            step = RACES[name].prepare()
        ms = median_ms(step, arguments.seconds)
        line = f"{name:22}{ms:10.3f}"
        if name in ours:
            line += f"{ours[name]:10.3f}{ms / ours[name]:8.2f}{RACES[name].target:8.2f}"
        if arguments.against and (name not in ours or ms / ours[name] < RACES[name].target):
            misses += 1
            line += "  MISSED" if name in ours else "  NOT MEASURED IN WOOTZ"
        print(line, flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
