"""Nothing of ours gets into a saved model, or into XLA."""

import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from recording import numbers, recurrent_model
from support import assert_same

X, Y = numbers(8, 5, 3), numbers(8, 1)
SPEC = tf.TensorSpec(X.shape)


class Nesting(keras.Model):
    """Its own `tf.function` is first traced inside `fit`, and keeps that trace for the export."""

    def __init__(self):
        super().__init__()
        self.recurrent = keras.layers.GRU(1)
        self.recurrent.build(X.shape)
        self.inner = tf.function(lambda x: self.recurrent(x))
        self.compile("sgd", "mse")

    def call(self, x):
        return self.inner(x)


def _save_function(model, function, path):
    module = tf.Module()
    module.variables_used = [variable.value for variable in model.variables]
    module.serve = function
    tf.saved_model.save(module, str(path))


def _convert(model, path):
    function = tf.function(lambda x: model(x)).get_concrete_function(SPEC)
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())


def train_and_save(form, path):
    model = Nesting() if form == "nested function" else recurrent_model()
    model.fit(X, Y, epochs=2, verbose=0)
    expected = model.predict(X, verbose=0)
    model(X)
    if form == "keras":
        model.save(path)
    elif form == "export":
        model.export(str(path))
    elif form == "saved model":
        tf.saved_model.save(model, str(path))
    elif form == "predict function":
        _save_function(
            model, tf.function(lambda x: model.predict_function([x]), input_signature=[SPEC]), path
        )
    elif form == "nested function":
        _save_function(model, tf.function(lambda x: model(x), input_signature=[SPEC]), path)
    else:
        _convert(model, path)
    return expected


def load_and_predict(form, path):
    if form == "keras":
        return keras.models.load_model(path).predict(X, verbose=0)
    if form == "tflite":
        interpreter = tf.lite.Interpreter(str(path))
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], X)
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    loaded = tf.saved_model.load(str(path))
    if form == "saved model":
        (output,) = loaded.signatures["serving_default"](tf.constant(X)).values()
        return output.numpy()
    return loaded.serve(X).numpy()


def contents(path):
    if path.is_dir():
        return b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())
    if path.suffix == ".keras":
        with zipfile.ZipFile(path) as archive:
            return b"".join(archive.read(name) for name in archive.namelist())
    return path.read_bytes()


@pytest.mark.parametrize(
    "form", ["keras", "export", "saved model", "predict function", "nested function", "tflite"]
)
def test_a_trained_model_loads_without_wootz(twins, tmp_path, form):
    path = tmp_path / ("model.keras" if form == "keras" else "model")
    expected = twins.wootz.run(train_and_save, form, path)
    assert b"Wootz" not in contents(path)
    assert_same(twins.stock.run(load_and_predict, form, path), expected)


def under_xla():
    model = recurrent_model()
    model.fit(X, Y, verbose=0)
    model.predict(X, verbose=0)
    inside_own_function = tf.function(lambda x: model.predict_function([x]), jit_compile=True)(X).numpy()
    model.compile("adam", "mse", jit_compile=True)
    losses = model.fit(X, Y, epochs=3, verbose=0).history["loss"]
    return inside_own_function, model.jit_compile, np.array(losses), model.predict(X, verbose=0)


def test_jit_compile_trains(twins):
    _, compiled, losses, _ = twins.compare(under_xla)
    assert compiled
    assert losses[-1] < losses[0]
