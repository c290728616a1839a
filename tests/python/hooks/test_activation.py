"""Wootz comes on by itself, costs nothing until then, and never breaks an import."""

import json
import sys

import pytest
from support import our_lines, run_python

# Undoes wootz.pth, so that a script can change Keras before the hooks meet it.
FORGET_WOOTZ = """
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "wootz" not in type(finder).__module__]
for name in [name for name in sys.modules if name.startswith("wootz")]:
    del sys.modules[name]
"""

TRAIN = """
import numpy as np
model = keras.Sequential([keras.layers.LSTM(3), keras.layers.Dense(1)])
model.compile("sgd", "mse")
losses = model.fit(np.ones((8, 4, 2)), np.ones(8), epochs=3, verbose=0).history["loss"]
assert losses[-1] < losses[0]
"""


def on_path(folder):
    return f"import sys; sys.path.insert(0, {str(folder)!r})\n"


def test_a_process_without_tensorflow_loads_next_to_nothing():
    def modules(**settings):
        return set(run_python("import sys; print(*sys.modules)", **settings).stdout.split())

    off = modules(WOOTZ="off")
    assert not any(name.startswith("wootz") for name in off)
    assert modules() - off == {"wootz", "wootz._activation"}


def test_the_package_needs_no_tensorflow():
    done = run_python(
        """
        import importlib.util, sys
        import wootz
        print(wootz.report())
        assert wootz.report() == {"programs": [], "left_to_tensorflow": []}
        assert [name for name in vars(wootz) if not name.startswith("_")] == ["report"]
        assert importlib.util.find_spec("keras").loader.get_filename("keras").endswith("__init__.py")
        assert not {"tensorflow", "keras"} & set(sys.modules)
        """
    )
    assert done.stdout == "Nothing has run on Wootz.\n"
    assert done.stderr == ""


def test_a_missing_tensorflow_is_reported_as_ever():
    done = run_python(
        "import sys; sys.path.clear()\ntry: import tensorflow\nexcept ImportError as e: print(e)"
    )
    assert done.stdout == "No module named 'tensorflow'\n"


def test_another_back_end_is_left_alone_in_silence(tmp_path):
    (tmp_path / "keras.py").write_text("class config:\n    backend = lambda: 'jax'\n")
    check = "assert not {'tensorflow', 'wootz._keras'} & set(sys.modules)"
    assert run_python(on_path(tmp_path) + f"import keras; {check}").stderr == ""
    check = "assert 'wootz._keras' not in sys.modules"
    assert our_lines(run_python(on_path(tmp_path) + f"import keras, tensorflow; {check}")) == []


def test_an_unknown_tensorflow_gets_one_warning(tmp_path):
    (tmp_path / "tensorflow.py").write_text("answer = 42\n")
    (tmp_path / "keras.py").write_text("")
    code = (
        "import warnings; warnings.simplefilter('error'); import tensorflow, keras; print(tensorflow.answer)"
    )
    done = run_python(on_path(tmp_path) + code)
    assert done.stdout == "42\n"
    [warning] = our_lines(done)
    assert "TensorFlow runs as it does without Wootz" in warning
    assert run_python(on_path(tmp_path) + code, TF_CPP_MIN_LOG_LEVEL=2).stderr == ""


def test_tensorflow_metal_is_named_even_if_it_breaks_the_import(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('symbol not found')\n")
    metadata = tmp_path / "tensorflow_metal-1.2.0.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Metadata-Version: 2.1\nName: tensorflow-metal\nVersion: 1.2.0\n")
    code = on_path(tmp_path) + "try: import tensorflow\nexcept ImportError as error: print(error)\n" * 2
    done = run_python(code)
    assert done.stdout == "symbol not found\n" * 2
    [warning] = our_lines(done)
    assert sys.executable in warning
    assert warning.endswith(" -m pip uninstall tensorflow-metal")
    assert run_python(code, WOOTZ="off").stderr == ""


def test_an_unknown_keras_gets_one_warning_and_trains():
    change = """
import keras
from keras.layers import RNN
stock_loop, stock_make = RNN.inner_loop, keras.Model.make_test_function
RNN.inner_loop = new_loop = lambda self, *args, **kwargs: stock_loop(self, *args, **kwargs)
trainer = next(base for base in keras.Model.__mro__ if "make_test_function" in vars(base))
trainer.make_test_function = lambda self, force=False, hurry=False: stock_make(self, force)
stock_fit = keras.Model.fit
import wootz
assert RNN.inner_loop is new_loop and keras.Model.fit is stock_fit
"""
    done = run_python(FORGET_WOOTZ + change + TRAIN, TF_CPP_MIN_LOG_LEVEL=1)
    [warning] = our_lines(done)
    assert "RNN.inner_loop" in warning
    assert "hurry" in warning


@pytest.mark.parametrize("first", ["keras", "tensorflow"])
def test_either_import_turns_it_on_and_loading_again_is_harmless(tmp_path, first):
    start = f"""
import {first}
import importlib, json, keras, tensorflow as tf
hooked = keras.Model.fit
assert "_Watching" not in repr([tf.__loader__, keras.__spec__.loader])
# Both fail once TensorFlow has started its runtime, which an import must not do.
tf.config.threading.set_intra_op_parallelism_threads(3)
tf.config.set_visible_devices([], "GPU")
import wootz
importlib.reload(wootz)
assert keras.Model.fit is hooked
"""
    end = """
keras.layers.GRU(2, dtype="float64")(np.ones((1, 2, 3)))
print(json.dumps([type(model.train_function).__module__, wootz.report(), str(wootz.report())]))
"""
    path = tmp_path / "report.json"
    done = run_python(start + TRAIN + end, WOOTZ_REPORT=path)
    module, report, table = json.loads(done.stdout)
    assert module.startswith("wootz.")
    [banner] = our_lines(done)
    assert "3 threads" in banner
    assert report == json.loads(path.read_text())
    assert max(program["calls"] for program in report["programs"]) == 3
    assert {"op": "GRU", "reason": "it works on float64, not float32", "count": 1} in report[
        "left_to_tensorflow"
    ]
    assert all(words in table for words in ("Run on Wootz", "cpu", "Left to TensorFlow", "float64"))


def hooks_present():
    import keras

    import wootz

    methods = (keras.Model.fit, keras.layers.RNN.inner_loop, keras.callbacks.CallbackList.on_test_batch_end)
    return [method.__code__.co_filename.startswith(wootz.__path__[0]) for method in methods]


def test_off_means_no_hook_even_after_importing_wootz(twins):
    assert twins.run(hooks_present) == ([False] * 3, [True] * 3)
