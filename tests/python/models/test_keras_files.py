"""Keras's files and SavedModels give their own runtime's answers, or are refused with the cause."""

import json
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from support import assert_same, run_python

import wootz
from wootz import _extras

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def tf_keras():
    return pytest.importorskip("tf_keras")


def floats(*shape):
    return np.random.default_rng(shape).uniform(-2, 2, shape).astype("float32")


def padded_ids(rows, steps):
    ids = np.random.default_rng(steps).integers(1, 9, (rows, steps), "int32")
    ids[0, steps // 2 :] = 0
    return ids


def saved(model, path):
    """With weights that are not the first ones: those hide a lost bias or variance."""
    generator = np.random.default_rng(0)
    weights = zip(model.weights, model.get_weights(), strict=True)
    model.set_weights(
        [generator.uniform(0.5 if "variance" in w.name else -0.7, 0.7, value.shape) for w, value in weights]
    )
    (model.save if path.suffix else model.export)(path)
    return path


def assert_agrees(ours, model, *cases):
    for inputs in cases:
        expected = model(tf.nest.map_structure(tf.constant, inputs), training=False)
        actual = tf.nest.flatten(ours.predict(inputs))
        assert_same(actual, [each.numpy() for each in tf.nest.flatten(expected)])


def layer_names(model):
    return [name for name, _, _ in model._handle.layers(None)]


def native_bytes(model, folder):
    """A .wootz file spells out the names of its ops and their attributes."""
    model.save(folder / "native.wootz")
    return (folder / "native.wootz").read_bytes()


def is_fused(model, folder):
    content = native_bytes(model, folder)
    return b"gate_activation" in content and b"condition" not in content


def edited(path, change):
    """`change` gets the archive's members, with the config parsed."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["config.json"] = json.loads(members["config.json"])
    change(members)
    with zipfile.ZipFile(path.with_stem("edited"), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, json.dumps(content) if isinstance(content, dict) else content)
    return path.with_stem("edited")


def small(*middle, library=keras):
    return library.Sequential([library.Input((3,)), library.layers.Dense(2, name="only"), *middle])


class Scaled(layers.Layer):
    """Not registered."""

    def build(self, shape):
        self.scale = self.add_weight(shape=shape[-1:], name="scale")

    def call(self, x):
        return tf.cond(tf.shape(x)[0] > 2, lambda: x * self.scale, lambda: x + self.scale)


@keras.saving.register_keras_serializable("tests")
class LeakyCell(layers.Layer):
    state_size = 4

    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1] + 4, 4), name="kernel")

    def call(self, x, states):
        state = 0.5 * states[0] + tf.tanh(tf.concat([x, states[0]], 1) @ self.kernel)
        return state, [state]


class Forecaster(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.body, self.head = layers.SimpleRNN(3, name="body"), layers.Dense(1, name="head")

    def call(self, x):
        return self.head(self.body(x))


class Averaged(layers.Layer):
    def call(self, x):
        return tf.reduce_sum(x, 1) / (x.shape[1] or 1)


class Rare(layers.Layer):
    """Has the ops that the engine lacks and that are spelled in others."""

    def call(self, x):
        x = tf.nn.conv3d(x, floats(3, 2, 2, 2, 3), [1, 2, 1, 1, 1], "SAME")
        x = tf.nn.avg_pool3d(tf.nn.max_pool3d(x, 2, 1, "SAME"), 2, 2, "SAME")[:, 1]
        x = tf.image.extract_patches(x, [1, 2, 3, 1], [1, 1, 2, 1], [1, 2, 1, 1], "SAME")
        x = tf.roll(tf.nn.lrn(x, 1, 1.0, 0.5, 0.7), [1, -4], [1, -1])
        buckets = tf.raw_ops.Bucketize(input=x, boundaries=[-0.5, 0.0, 0.25])
        return tf.raw_ops.ClipByValue(t=x, clip_value_min=-0.2, clip_value_max=0.9), buckets


def doubled(x):
    return 2 * x


# ---- What is loaded


def test_recurrent_layers_are_single_ops_with_open_lengths_and_masks(tmp_path):
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32", name="ids"),
            layers.Embedding(9, 5, mask_zero=True, name="words"),
            layers.Bidirectional(layers.GRU(4, return_sequences=True, dropout=0.5), name="both"),
            layers.LSTM(3, name="last"),
            layers.Dense(2, "softmax", name="classes"),
        ]
    )
    ours = wootz.load(saved(model, tmp_path / "model.keras"), "cpu")
    assert [tuple(info[:3]) for info in ours.inputs] == [("ids", np.int32, (None, None))]
    assert [tuple(info[:3]) for info in ours.outputs] == [("classes", np.float32, (None, 2))]
    assert {"words", "both", "last", "classes"} <= set(layer_names(ours))
    (kernel,) = [info.name for info in ours.weights if info.name.endswith("classes/kernel")]
    assert_same(ours.get_weight(kernel), model.layers[-1].kernel.numpy())
    assert_agrees(ours, model, padded_ids(3, 6), padded_ids(1, 11))
    assert is_fused(ours, tmp_path)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_custom_layers_and_cells_need_only_their_classes(suffix, tmp_path):
    model = keras.Sequential([keras.Input((None, 3)), layers.RNN(LeakyCell()), Scaled()])
    ours = wootz.load(saved(model, tmp_path / f"model{suffix}"), "cpu")
    assert_agrees(ours, model, floats(2, 5, 3), floats(3, 2, 3))
    assert b"condition" in native_bytes(ours, tmp_path)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_what_only_training_needs_never_blocks_loading(suffix, tmp_path):
    def lost_loss(y, estimate):
        return tf.abs(y - estimate)

    class LostOptimizer(keras.optimizers.SGD): ...

    class LostPenalty(keras.regularizers.L2): ...

    inner = small(layers.Dense(2, kernel_regularizer=LostPenalty()))
    model = keras.Sequential([keras.Input((3,)), inner])
    for each in (inner, model):
        each.compile(LostOptimizer(), lost_loss, metrics=[lost_loss])
    assert_agrees(wootz.load(saved(model, tmp_path / f"model{suffix}"), "cpu"), model, floats(4, 3))


def test_dictionaries_name_the_ports_and_batch_norm_is_folded(tmp_path):
    inputs = {"picture": keras.Input((6, 6, 2), dtype="uint8"), "age": keras.Input((1,))}
    x = layers.Conv2D(3, 3, name="conv")(layers.Rescaling(1 / 255)(inputs["picture"]))
    x = layers.GlobalAveragePooling2D()(layers.BatchNormalization(name="norm")(x))
    model = keras.Model(inputs, {"sum": x + inputs["age"], "features": x})
    ours = wootz.load(saved(model, tmp_path / "model.keras"), "cpu")
    assert [info.name for info in ours.inputs + ours.outputs] == ["age", "picture", "features", "sum"]
    data = {"picture": (floats(2, 6, 6, 2) * 60 + 128).astype("uint8"), "age": floats(2, 1)}
    assert_agrees(ours, model, data)
    assert ("norm", -1, "conv") in ours._handle.layers([data["age"], data["picture"].astype("int32")])


def test_ops_that_are_spelled_in_others(tmp_path):
    x = keras.Input((5, 6, 5, 2))
    model = keras.Model(x, Rare()(x))
    assert_agrees(wootz.load(saved(model, tmp_path / "model.keras"), "cpu"), model, floats(2, 5, 6, 5, 2))


def test_time_distributed_takes_all_of_an_open_sequence(tmp_path):
    model = keras.Sequential([keras.Input((None, 3)), layers.TimeDistributed(layers.Dense(2))])
    assert_agrees(wootz.load(saved(model, tmp_path / "model.keras"), "cpu"), model, floats(2, 5, 3))


def test_a_subclassed_model_has_its_batch_and_steps_open(tmp_path):
    model = Forecaster()
    model(floats(2, 5, 3))
    ours = wootz.load(saved(model, tmp_path / "model.keras"), "cpu")
    assert ours.inputs[0].shape == (None, None, 3)
    assert_agrees(ours, model, floats(4, 7, 3))


def test_a_saved_model_with_loops_and_two_inputs(tmp_path):
    ids, extra = keras.Input((None,), dtype="int32", name="ids"), keras.Input((2,), name="extra")
    x = layers.GRU(2)(layers.Embedding(9, 3, mask_zero=True)(ids))
    model = keras.Model({"ids": ids, "extra": extra}, layers.Dense(1, name="head")(x * extra))
    ours = wootz.load(saved(model, tmp_path / "model"), "cpu")
    assert_agrees(ours, model, *({"ids": padded_ids(n, 3 * n), "extra": floats(n, 2)} for n in (1, 3)))
    assert any(info.name.endswith("head/kernel") for info in ours.weights)


@pytest.mark.parametrize("name", ["model.h5", "model.keras", "model"])
def test_keras_2_keeps_its_own_hard_sigmoid(name, tf_keras, tmp_path):
    old = tf_keras.layers
    model = tf_keras.Sequential(
        [
            tf_keras.Input((None, 4, 1)),
            old.Conv2D(2, (1, 3)),
            old.BatchNormalization(),
            old.Reshape((-1, 4)),
            old.LayerNormalization(),
            old.LSTM(3, recurrent_activation="hard_sigmoid", return_sequences=True),
            old.GRU(3, recurrent_activation="hard_sigmoid"),
        ]
    )
    saved(model, tmp_path / "model.h5")
    if name == "model":
        serve = tf.function(model).get_concrete_function(tf.TensorSpec(model.input_shape))
        model.save(tmp_path / name, save_traces=False, signatures=serve)
    else:
        model.save(tmp_path / name)
    ours = wootz.load(tmp_path / name, "cpu")
    assert_agrees(ours, model, floats(2, 5, 4, 1))
    assert is_fused(ours, tmp_path) == (name != "model")


def test_a_layer_of_keras_2_may_need_autograph(tf_keras, tmp_path):
    class Branching(tf_keras.layers.Layer):
        def call(self, x):
            if tf.shape(x)[0] > 2:
                return -x
            return x

    model = small(Branching(), library=tf_keras)
    assert_agrees(wootz.load(saved(model, tmp_path / "model.h5"), "cpu"), model, floats(2, 3), floats(3, 3))


def test_it_needs_no_hooks_and_leaves_none(twins, tmp_path):
    assert twins.stock.run(load_a_gru, tmp_path) == (True, True)


def load_a_gru(folder):
    stock = layers.RNN.inner_loop
    model = keras.Sequential([keras.Input((None, 2)), layers.GRU(3)])
    ours = wootz.load(saved(model, folder / "model.keras"), "cpu")
    assert_agrees(ours, model, floats(2, 4, 2))
    return is_fused(ours, folder), layers.RNN.inner_loop is stock


def test_under_another_backend_the_command_traces_it(tmp_path):
    model = small()
    code = """
        import sys, wootz
        print(wootz.load(sys.argv[1], "cpu").predict([[1, 2, 3]]).tolist())
        assert "keras" not in sys.modules
        """
    done = run_python(code, saved(model, tmp_path / "model.keras"), KERAS_BACKEND="jax")
    assert_same(np.float32(json.loads(done.stdout)), model(np.float32([[1, 2, 3]])).numpy())


@pytest.mark.parametrize(
    "name",
    [
        "turbofan_lstm.h5",
        "fer2013_mini_xception.h5",
        "mnist_cnn_r4ghu.h5",
        "mnist_cnn.keras",
        "stock_lstm.keras",
    ],
)
def test_real_files_also_after_a_trip(name, real_data, tf_keras, tmp_path):
    path = real_data / "models" / name
    model = (tf_keras if name.endswith(".h5") else keras).models.load_model(path, compile=False)
    ours = wootz.load(path, "cpu")
    inputs = floats(3, *model.input_shape[1:])
    assert_agrees(ours, model, inputs)
    assert is_fused(ours, tmp_path) == ("lstm" in name)
    for trip in (tmp_path / "trip.wootz", tmp_path / "trip.onnx"):
        ours.save(trip)
        assert_agrees(wootz.load(trip, "cpu"), model, inputs)


# ---- What is refused


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "old.keras", "old.h5"])
def test_a_lambda_needs_leave(name, request, tmp_path):
    library = request.getfixturevalue("tf_keras") if name.startswith("old") else keras
    model = small(library.layers.Lambda(lambda x: x + 1, name="plus"), library=library)
    with pytest.raises(ValueError, match=r"'plus' holds Python bytecode.*allow_code=True"):
        wootz.load(saved(model, tmp_path / name))
    assert_agrees(wootz.load(tmp_path / name, "cpu", allow_code=True), model, floats(2, 3))


def test_a_function_that_is_not_registered_needs_leave(tmp_path):
    model = small(layers.Activation(doubled))
    with pytest.raises(ValueError, match=r"calls the function 'doubled', which is not registered"):
        wootz.load(saved(model, tmp_path / "model.keras"))
    assert_agrees(wootz.load(tmp_path / "model.keras", "cpu", allow_code=True), model, floats(2, 3))


def test_a_module_that_a_file_names_is_imported_only_with_leave(tmp_path, monkeypatch):
    (tmp_path / "named_by_file.py").write_text("import keras\nclass Mine(keras.layers.Dense): ...")
    monkeypatch.syspath_prepend(tmp_path)
    model = small()
    names = {"module": "named_by_file", "class_name": "Mine", "registered_name": "Mine"}

    def rename(members):
        members["config.json"]["config"]["layers"][1].update(names)
        (tmp_path / "weights.h5").write_bytes(members["model.weights.h5"])
        with h5py.File(tmp_path / "weights.h5", "r+") as weights:
            weights.move("layers/dense", "layers/mine")
        members["model.weights.h5"] = (tmp_path / "weights.h5").read_bytes()

    path = edited(saved(model, tmp_path / "model.keras"), rename)
    with pytest.raises(ValueError, match=r"needs the class Mine of 'named_by_file'.*--import MODULE"):
        wootz.load(path)
    assert "named_by_file" not in sys.modules
    assert_agrees(wootz.load(path, "cpu", allow_code=True), model, floats(2, 3))


def test_an_op_layer_may_only_compute(tf_keras, tmp_path):
    x = tf_keras.Input((3,))
    model = tf_keras.Model(x, tf.reduce_sum(tf.nn.relu(x[:, 1:] * 2 + 1), axis=1))
    assert_agrees(wootz.load(saved(model, tmp_path / "model.h5"), "cpu"), model, floats(2, 3))
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace('"nn.relu"', '"io.write_file"')
    with pytest.raises(ValueError, match=r"calls tf.io.write_file"):
        wootz.load(tmp_path / "model.h5")


@pytest.mark.parametrize("kind", ["link", "storage"])
def test_hdf5_reads_no_other_file(kind, tmp_path):
    path = saved(small(), tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        if kind == "link":
            file["model_weights/other"] = h5py.ExternalLink("other.h5", "/")
        else:
            file.create_dataset("model_weights/other", (1,), "f4", external=[(str(tmp_path / "other"), 0, 4)])
    with pytest.raises(ValueError, match=r"'model_weights/other' in .* another file"):
        wootz.load(path, allow_code=True)


def test_all_ops_that_we_lack_are_listed_and_none_runs(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec((None, 2, 2))])
    def serve(x):
        tf.io.write_file(str(tmp_path / "written"), "text")
        x = tf.numpy_function(np.sin, [x], tf.float32)
        return tf.map_fn(tf.linalg.inv, tf.math.digamma(x))

    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), serve)
    with pytest.raises(
        RuntimeError, match=r"lacks: Digamma in .*MatrixInverse in .*PyFunc in .*WriteFile in"
    ):
        wootz.load(tmp_path / "model")
    assert not (tmp_path / "written").exists()


def test_a_layer_that_is_wrong_on_open_sizes_is_refused(tmp_path):
    model = keras.Sequential([keras.Input((None, 2)), Averaged(name="mean")])
    with pytest.raises(ValueError, match=r"with its sizes open, it gives another 'mean'"):
        wootz.load(saved(model, tmp_path / "model.keras"))


def test_a_stateful_layer_is_refused(tmp_path):
    model = keras.Sequential([keras.Input((2, 1), batch_size=1), layers.GRU(2, stateful=True, name="keeper")])
    with pytest.raises(ValueError, match=r"'keeper' changes the variable .* at each call"):
        wootz.load(saved(model, tmp_path / "model.keras"))


def test_damaged_files_name_the_cause(tmp_path):
    def cut(path):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    def assert_refused(path, cause):
        with pytest.raises(ValueError, match=f"{path.name}.*{cause}"):
            wootz.load(path)

    model = small()
    archive, hdf5, folder = (saved(model, tmp_path / name) for name in ("model.keras", "model.h5", "model"))
    assert_refused(edited(archive, lambda members: members.pop("model.weights.h5")), "lacks model.weights.h5")
    assert_refused(edited(archive, lambda members: members.update({"config.json": "{"})), "config is damaged")
    model.save_weights(tmp_path / "only.weights.h5")
    assert_refused(tmp_path / "only.weights.h5", "may hold only weights")
    for path in (archive, hdf5):
        cut(path)
        assert_refused(path, "cut short")
    cut(folder / "variables/variables.data-00000-of-00001")
    assert_refused(folder, "variables are damaged")
    cut(folder / "saved_model.pb")
    assert_refused(folder, "saved_model.pb is damaged")


def test_a_missing_extra_is_told_the_command(tf_keras, tmp_path, monkeypatch):
    path = saved(small(tf_keras.layers.Activation("hard_sigmoid"), library=tf_keras), tmp_path / "old.h5")
    for package, extra in (("tf_keras", "tf-keras"), ("tensorflow", "tensorflow")):
        monkeypatch.setattr(_extras, "is_installed", package.__ne__)
        with pytest.raises(ModuleNotFoundError, match=rf'-m pip install "wootz\[{extra}\]"'):
            wootz.load(path)
