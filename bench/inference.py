"""Times prediction from ONNX files beside onnxruntime, on the CPU with the same threads.

Exits with 1 where it misses a target. See README.md.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contenders import add_rounds_option

BATCHES = (1, 32)
TOKENS = 128
# The least speed, as a multiple of onnxruntime's.
TARGETS = {
    **dict.fromkeys(("price_lstm", "text_gru", "text_bilstm"), 1.2),
    **dict.fromkeys(("resnet50", "mobilenet_v2", "ultraface", "minilm"), 0.9),
}


class Result(NamedTuple):
    ms: float
    peak_mb: float
    answers: list[float]


def fetch(name: str, folder: Path, arguments: argparse.Namespace) -> Path | None:
    """Returns the model's file, which it makes if need be; or None, without the means to."""
    path = folder / f"{name}.onnx"
    if path.exists():
        return path
    if name == "minilm":
        from huggingface_hub import hf_hub_download

        path.write_bytes(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes())
    elif name == "ultraface" and arguments.data:
        import onnx

        # The graph computes its shapes, but the file declares a batch of 1.
        model = onnx.load(Path(arguments.data, "models", "ultraface_rfb320.onnx"))
        for port in (model.graph.input[0], *model.graph.output):
            port.type.tensor_type.shape.dim[0].dim_param = "batch"
        onnx.save(model, path)
    elif name != "ultraface" and arguments.torch:
        script = Path(__file__).with_name("workloads") / "pytorch" / "export_onnx.py"
        subprocess.run([arguments.torch, script, name, path], check=True, capture_output=True)
    return path if path.exists() else None


def inputs_for(name: str, batch: int) -> list[Any]:
    random = np.random.default_rng(0)
    ids = random.integers(1, 5000, (batch, TOKENS))
    if name == "minilm":
        return [ids, np.ones_like(ids), np.zeros_like(ids)]
    if name.startswith("text_"):
        return [ids]
    shape = {"price_lstm": (60, 1), "ultraface": (3, 240, 320)}.get(name, (3, 224, 224))
    return [random.random((batch, *shape), np.float32)]


def open_model(runtime: str, path: Path, inputs: list[Any]) -> Callable[[], Any]:
    """Returns a function that gives the first output."""
    if runtime == "wootz":
        import wootz

        model = wootz.load(path, "cpu")
        return (
            (lambda: model.predict(inputs)) if len(model.outputs) == 1 else lambda: model.predict(inputs)[0]
        )
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["WOOTZ_THREADS"])
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feeds)[0]


def measure(runtime: str, path: Path, batch: int, seconds: float) -> Result:
    predict = open_model(runtime, path, inputs_for(path.stem, batch))
    predict()
    answers = predict().ravel()
    times: list[float] = []
    while sum(times) < seconds or len(times) < 2:
        start = time.perf_counter()
        predict()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Result(1e3 * statistics.median(times), peak, answers[:: -(-answers.size // 1000)].tolist())


def compare(path: Path, batch: int, arguments: argparse.Namespace) -> list[str]:
    """Runs each in processes of its own, in turns. Returns the targets that were missed."""
    runs: dict[str, list[Result]] = {"wootz": [], "onnxruntime": []}
    for _ in range(arguments.rounds):
        for runtime, results in runs.items():
            command = [sys.executable, __file__, "measure", runtime, path, str(batch), str(arguments.seconds)]
            # A child's peak starts at its parent's, but a grandchild's at the shell's.
            line = subprocess.check_output(["sh", "-c", '"$@"; exit', "sh", *map(str, command)])
            results.append(Result(*json.loads(line)))
    ours, theirs = (min(results) for results in runs.values())
    error = np.abs(np.subtract(ours.answers, theirs.answers)).max() / np.abs(theirs.answers).max()
    print(
        f"{path.stem:13} batch {batch:2}  wootz {ours.ms:8.3f} ms {ours.peak_mb:5.0f} MB  "
        f"onnxruntime {theirs.ms:8.3f} ms {theirs.peak_mb:5.0f} MB  "
        f"speed {theirs.ms / ours.ms:5.2f}x  difference {error:.0e}",
        flush=True,
    )
    checks = {
        "other answers": error < 1e-3,
        f"under {TARGETS[path.stem]}x": theirs.ms / ours.ms >= TARGETS[path.stem],
        "more memory": ours.peak_mb <= theirs.peak_mb,
    }
    return [f"{path.stem} at batch {batch}: {miss}" for miss, holds in checks.items() if not holds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(TARGETS)}")
    parser.add_argument("--models", type=Path, default=Path("build/models"), help="where the files are kept")
    parser.add_argument("--data", default=os.environ.get("WOOTZ_TEST_DATA"), help="the folder with ultraface")
    parser.add_argument("--torch", metavar="PYTHON", help="an interpreter that exports the other models")
    parser.add_argument("--batch", type=int, choices=BATCHES)
    add_rounds_option(parser, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="of calls, in each round")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in TARGETS]:
        parser.error(f"no such model: {', '.join(unknown)}")

    os.environ.setdefault("WOOTZ_THREADS", str(os.cpu_count()))
    arguments.models.mkdir(parents=True, exist_ok=True)
    missed, is_any_timed = [], False
    for name in arguments.names or TARGETS:
        if not (path := fetch(name, arguments.models, arguments)):
            print(f"{name} was skipped: it needs {'--data' if name == 'ultraface' else '--torch'}.")
            continue
        is_any_timed = True
        for batch in [arguments.batch] if arguments.batch else BATCHES:
            missed += compare(path, batch, arguments)
    if not is_any_timed:
        sys.exit("Nothing was timed.")
    print("; ".join(missed) or "No target was missed.")
    return int(bool(missed))


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        print(json.dumps(measure(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5]))))
    else:
        sys.exit(main())
