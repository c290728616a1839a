"""The command `wootz`, and how `load` and `save` tell formats apart."""

import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from support import environment

import wootz
from wootz import layers, ops
from wootz._commands import main

ROWS = [[1, 2.5], [-3, 4]]
DOUBLED = {"twice": [[2, 5], [-6, 8]]}


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = wootz.Graph()
    x, ids = graph.input("x", (None, 2)), graph.input("ids", (None,), "int32")
    wootz.Model(x, {"twice": x * 2}).save("double.wootz")
    wootz.Model([x, ids], {"file": x + 1, "picked": ops.gather(x, ids)}).save("pair.wootz")
    np.save("rows.npy", ROWS)


@pytest.fixture
def run(capfd):
    """Returns what the command prints; or, if it must fail, its one line."""

    def command(line, fails=False):
        status = main(line.split())
        printed = capfd.readouterr()
        assert (status, printed.err.count("\n")) == (fails, fails), printed.err
        return printed.err if fails else printed.out

    return command


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5\n-3,4",
        "\ufeffa,b\r\n1, 2.5\r\n\r\n-3,4e0\r\n",
        "Sales\n\nwidth;height\n1;2,5\n-3;4\n;\n",
        ',0,1\n0,"1",2.5\n1,-3,4\n',
        "1\t2.5\t\n-3\t4\t\n",
    ],
)
def test_a_csv_as_people_write_it(text, run, tmp_path):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert json.loads(run("predict double.wootz rows.csv --json")) == DOUBLED


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "1,2\n3", "line 2 has 1 values, but line 1 has 2"),
        ("a.csv", "1,2\n,4", "line 2 has nothing"),
        ("a.csv", "1,x\n3,4", "line 1 has 'x'"),
        ("a.csv", "#N/A,#N/A\n3,4", "line 1 has '#N/A'"),
        ("a.csv", "1,250;2\n3;4", "may part thousands"),
        ("a.csv", "0,1\n0.5,2", "may be a header"),
        ("a.csv", "1,2,3", "must have the shape [?,2]"),
        ("a.json", "[1, 2, 3]", "has the shape [3], but must have [?,2]"),
        ("a.json", "[[1, 2], [3]]", "not a regular array"),
        ("a.json", "[[1, null]]", "must hold real numbers"),
        ("a.json", "[[1, 2]", "not JSON"),
        ("a.npy", "1,2", "not a file of numpy's"),
        ("a.npz", "", "is empty"),
        ("a.txt", "1,2", ".npy, .npz, .csv, .json"),
    ],
)
def test_bad_input_is_told_the_cause(name, text, cause, run, tmp_path):
    (tmp_path / name).write_text(text)
    assert cause in run(f"predict double.wootz {name}", fails=True)


def test_several_inputs_and_outputs(run, tmp_path):
    expected = {"file": [[2, 3.5], [-2, 5]], "picked": [[-3, 4]]}
    (tmp_path / "ids.csv").write_text("1.0")
    (tmp_path / "all.json").write_text(json.dumps({"ids": [1], "x": ROWS}))
    np.savez("all.npz", ROWS, [1])
    for inputs in ("rows.npy ids.csv", "ids=ids.csv rows.npy", "all.json", "all.npz"):
        assert json.loads(run(f"predict pair.wootz {inputs} --json")) == expected
    assert "picked: float32[1,2]\n[[-3.  4.]]" in run("predict pair.wootz all.json")
    run("predict pair.wootz all.json -o out.npz")
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == expected
    assert "use .npz or .json" in run("predict pair.wootz all.json -o out.csv", fails=True)
    assert "nothing is given for ['ids']" in run("predict pair.wootz rows.npy", fails=True)
    (tmp_path / "ids.csv").write_text("0.5")
    assert "is int32, but this has 0.5" in run("predict pair.wootz rows.npy ids.csv", fails=True)


def test_each_kind_of_output_can_be_read_back(run):
    for suffix in ("npy", "npz", "csv", "json"):
        run(f"predict double.wootz rows.npy -o out.{suffix}")
        assert json.loads(run(f"predict double.wootz out.{suffix} --json")) == {"twice": [[4, 10], [-12, 16]]}


def test_no_output_overwrites_an_input(run, tmp_path):
    (tmp_path / "link.wootz").symlink_to("double.wootz")
    assert "would overwrite" in run("predict double.wootz rows.npy -o ./rows.npy", fails=True)
    assert "would overwrite" in run("convert double.wootz -o link.wootz", fails=True)
    assert np.load("rows.npy").tolist() == ROWS


def test_convert(run):
    run("convert double.wootz -o double.onnx")
    assert json.loads(run("predict double.onnx rows.npy --json")) == DOUBLED
    said = run("convert double.onnx -o half.wootz --precision float16 --samples rows.npy")
    assert "No layer needs float32" in said
    assert "float16" in run("inspect half.wootz")
    assert ".wootz, .onnx, .mlpackage" in run("convert double.wootz -o double.tflite", fails=True)
    assert "unrecognized" in run("convert double.wootz -o a.onnx --prec float16", fails=True)
    assert "required: -o" in run("convert double.wootz", fails=True)
    assert "No such file" in run("convert absent.keras -o out.wootz", fails=True)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_inspect_times_each_layer_and_keeps_names_as_text(device, run):
    if device == "gpu" and wootz.gpu_name() is None:
        pytest.skip("there is no GPU")
    odd = "[red]it's\x1b[0m"
    x = wootz.Graph().input("x", (None, 64))
    y = layers.dense(layers.batch_norm(layers.dense(x, 64, name="first"), name="norm"), 3, name=odd)
    wootz.Model(x, y).save("net.wootz")

    facts = json.loads(run(f"inspect net.wootz --json --device {device}"))
    assert facts["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, 64]}]
    rows = {layer["name"]: layer for layer in facts["layers"]}
    assert {layer["device"] for layer in rows.values()} == {device}
    assert rows["first"]["seconds"] > 0
    assert rows[odd]["seconds"] > 0
    assert (rows["norm"]["seconds"], rows["norm"]["fused_into"]) == (None, "first")
    shown = run("inspect net.wootz")
    assert "fused into first" in shown
    assert r"[red]it's\x1b[0m" in shown
    assert "\x1b" not in shown


def test_a_pytorch_file_is_told_the_export_and_is_not_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with zipfile.ZipFile("new.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Trap()))
    (tmp_path / "old.bin").write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(Trap()))
    (tmp_path / "plain.pth").write_bytes(pickle.dumps(Trap()))
    for name in ("new.bin", "old.bin", "plain.pth"):
        with pytest.raises(ValueError, match=r"is a PyTorch file.*torch\.onnx\.export\("):
            wootz.load(name)
    assert not (tmp_path / "sprung").exists()


def test_content_counts_for_more_than_the_suffix(tmp_path):
    (tmp_path / "double.wootz").rename("double.keras")
    assert wootz.load("double.keras").predict(ROWS).tolist() == DOUBLED["twice"]
    with pytest.raises(ValueError, match="is a folder, but not a SavedModel"):
        wootz.load(tmp_path)


def test_a_process_imports_custom_layers_and_keeps_tensorflow_quiet(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import keras\n"
        "class Twice(keras.layers.Layer):\n"
        "    def call(self, x): return 2 * x\n"
        "keras.Sequential([keras.Input((2,)), Twice(name='twice')]).save('model.keras')\n"
    )
    (tmp_path / "model.keras").write_bytes(b"\x89HDF\r\n\x1a\n")  # The import writes the real one.
    command = [
        sys.executable,
        "-m",
        "wootz",
        "predict",
        "model.keras",
        "rows.npy",
        "--json",
        "--import",
        "mine",
    ]
    done = subprocess.run(command, env=environment(KERAS_BACKEND="jax"), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == DOUBLED
