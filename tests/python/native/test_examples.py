"""The installed library: the examples and the manual's programs are built against it, and run."""

import csv
import gzip
import json
import re
import shlex
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import support

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]

PREDICT_WITHOUT_TENSORFLOW = """
import json, sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
import numpy as np, wootz

model, inputs = wootz.load(sys.argv[1]), np.load(sys.argv[2])
batches = [model.predict(inputs[first : first + 500]) for first in range(0, len(inputs), 500)]
print(json.dumps(np.concatenate(batches).tolist()))
"""


def run(*command, status=0, text="", cwd=None, **settings):
    done = subprocess.run(
        command,
        input=text,
        cwd=cwd,
        env=support.environment(**settings),
        capture_output=True,
        text=True,
        timeout=support.TIMEOUT_SECONDS,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def figure(label, output):
    return float(re.search(rf"^{label}: (\S+)", output, re.MULTILINE)[1])


@pytest.fixture(scope="module")
def prefix(pytestconfig, tmp_path_factory):
    """Installs the library, and then moves it."""
    builds = [pytestconfig.rootpath / name for name in ("build/cmake", "build")]
    builds = [build for build in builds if (build / "cmake_install.cmake").exists()]
    assert builds, "these tests need the build that `make wheel` leaves in build/cmake"
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", builds[0], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    (path,) = prefix.rglob("libwootz*")
    return path


@pytest.fixture(scope="module")
def examples(pytestconfig, prefix, tmp_path_factory):
    """The folder of the programs, built with find_package."""
    build = tmp_path_factory.mktemp("examples")
    flags = [f"-DCMAKE_{language}_FLAGS={' '.join(STRICT)}" for language in ("C", "CXX")]
    source = pytestconfig.rootpath / "examples"
    run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    run("cmake", "--build", build, "--parallel", "2")
    return build


def predict_in_python(model, inputs):
    np.save(model.with_suffix(".npy"), inputs)
    done = support.run_python(PREDICT_WITHOUT_TENSORFLOW, model, model.with_suffix(".npy"), WOOTZ="off")
    return np.array(json.loads(done.stdout))


def predict_in_c(examples, model, inputs):
    output = run(examples / "run_model", model, text=" ".join(map(repr, inputs.ravel().tolist())))
    return np.array(output.split(), np.float32).reshape(len(inputs), -1)


def check_prices(examples, table, model, *epochs):
    """Returns the error of the forecasts, as a share of the spread of the prices."""
    output = run(examples / "train_prices", table, model, *epochs)
    with table.open() as file:
        closes = np.array([row["close"] for row in csv.DictReader(file)], np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(closes, 60)[:, :, None]

    forecasts = predict_in_python(model, windows)
    # Batches of other sizes may add in another order.
    assert forecasts[-1, 0] == pytest.approx(figure("next close", output), rel=1e-5)
    np.testing.assert_allclose(predict_in_c(examples, model, windows[::20]), forecasts[::20], rtol=1e-5)
    return np.sqrt(np.mean((forecasts[:-1, 0] - closes[60:]) ** 2)) / closes.std()


def check_digits(examples, folder, model):
    """Returns the accuracy on the test set."""

    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes())[header:], np.uint8)

    output = run(examples / "train_mnist", folder, model)
    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1) / np.float32(255)

    probabilities = predict_in_python(model, images)
    accuracy = np.mean(probabilities.argmax(axis=1) == read("t10k-labels-idx1-ubyte.gz", 8))
    assert accuracy == pytest.approx(figure("test accuracy", output), abs=5e-5)
    assert probabilities.max(axis=1).mean() == pytest.approx(figure("mean confidence", output), abs=1e-6)
    np.testing.assert_allclose(predict_in_c(examples, model, images[:20]), probabilities[:20], atol=1e-5)
    return accuracy


def test_the_prefix_holds_the_library_and_nothing_of_the_wheel(prefix, library):
    assert {path.name for path in prefix.iterdir()} == {"include", library.relative_to(prefix).parts[0]}
    assert library.stat().st_size < 15e6


@pytest.mark.skipif(not shutil.which("clang"), reason="there is no clang")
def test_the_module_map_gives_the_c_api(prefix, tmp_path):
    source = "#pragma clang module import Wootz\nconst char* version(void) { return wootz_version(); }"
    modules = ["-fmodules", f"-fmodules-cache-path={tmp_path}", f"-I{prefix}/include/wootz"]
    run("clang", "-xc", "-fsyntax-only", "-Werror", *modules, "-", text=source)


def test_c_trains_on_a_wave_and_python_agrees(examples, tmp_path):
    rows = [f"{day},0,{100 + 20 * np.sin(day / 9):.3f}\r\n" for day in range(400)]
    (tmp_path / "wave.csv").write_text("day,closed,close\r\n" + "".join(rows))
    assert check_prices(examples, tmp_path / "wave.csv", tmp_path / "wave.wootz", "15") < 0.4


def test_cpp_trains_on_bars_and_python_agrees(examples, tmp_path):
    generator = np.random.default_rng(0)
    for part, count in (("train", 1000), ("t10k", 200)):
        labels = generator.integers(10, size=count, dtype=np.uint8)
        images = generator.integers(40, size=(count, 28, 28), dtype=np.uint8)
        images[np.arange(count), 4 + 2 * labels] = 255
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (tmp_path / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes(), 1))
    assert check_digits(examples, tmp_path, tmp_path / "bars.wootz") > 0.9


def test_c_trains_on_the_index_and_python_agrees(real_data, examples, tmp_path):
    assert check_prices(examples, real_data / "stocks/sp500-2000.csv", tmp_path / "prices.wootz") < 0.15


def test_cpp_trains_mnist_and_python_agrees(real_data, examples, tmp_path):
    assert check_digits(examples, real_data / "mnist", tmp_path / "mnist.wootz") >= 0.985


@pytest.mark.parametrize("gpu", ["validate", "absent"])
def test_monte_carlo_on_both_devices_agrees_with_black_scholes(examples, gpu):
    output = run(examples / "price_options", "16", _WOOTZ_GPU=gpu)
    runs = [int(count) for count in re.findall(r"^[CG]PU.*: (\d+) runs", output, re.MULTILINE)]
    assert sum(runs) == 16
    assert min(runs) > 0
    assert figure("Black-Scholes", output) == pytest.approx(10.9698, abs=1e-4)
    assert 0 < figure("standard error", output) < 0.01
    difference = figure("Monte Carlo", output) - figure("Black-Scholes", output)
    assert abs(difference) < 5 * figure("standard error", output)
    if gpu == "absent":
        assert len(runs) == 1
    elif len(runs) == 1:
        pytest.skip("there is no Vulkan device")


def test_the_examples_explain_bad_input(examples, tmp_path):
    (tmp_path / "text").write_text("not,a\nmodel,at all\n")
    assert "no column 'close'" in run(
        examples / "train_prices", tmp_path / "text", tmp_path / "out", status=1
    )
    assert str(tmp_path / "text") in run(examples / "run_model", tmp_path / "text", status=1)
    assert "t10k-images" in run(examples / "train_mnist", tmp_path, tmp_path / "out", status=1)


def test_the_python_example_learns(pytestconfig, tmp_path):
    script = pytestconfig.rootpath / "examples/train_sequences.py"
    assert figure("test accuracy", run(sys.executable, script, tmp_path / "order.wootz")) > 0.95


def test_the_manual_runs_and_builds_with_pkg_config(pytestconfig, library, tmp_path):
    """A comment that starts with `Prints` has a line of the program's output."""
    manual = (pytestconfig.rootpath / "docs/native.md").read_text()
    found = run("pkg-config", "--cflags", "--libs", "wootz", PKG_CONFIG_PATH=library.parent / "pkgconfig")
    flags = [*STRICT, *shlex.split(found), f"-Wl,-rpath,{library.parent}"]
    compilers = {"c": ["cc", "-std=c99"], "cpp": ["c++", "-std=c++17"]}

    for language in ("python", "cpp", "c"):
        code = "\n".join(re.findall(rf"^```{language}\n(.*?)^```", manual, re.MULTILINE | re.DOTALL))
        source = tmp_path / f"manual.{language}"
        source.write_text(code)
        command = [sys.executable, source]
        if language in compilers:
            command = [tmp_path / language]
            run(*compilers[language], source, "-o", *command, *flags)
        promised = re.findall(r"(?:#|//) Prints (.*)", code)
        assert promised
        assert run(*command, cwd=tmp_path).splitlines() == promised
