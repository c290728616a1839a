"""Keras's steps are compiled whole, and follow the same steps run eagerly."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, losses, metrics, optimizers
from oracle import assert_close, compare, floats, integers, watch
from support import assert_same

schedules = optimizers.schedules


def fresh(name_or_maker):
    return name_or_maker if isinstance(name_or_maker, str) else name_or_maker()


def train(build, x, y, loss="mse", optimizer="sgd", measures=()):
    """Compares a few steps, the last on a short batch, and returns the plugin's activity."""

    def run(eagerly):
        keras.utils.set_random_seed(1)
        model = build()
        model.compile(fresh(optimizer), loss, metrics=[*map(fresh, measures)], run_eagerly=eagerly)
        model.build(x.shape)
        model.optimizer.build(model.trainable_variables)
        with watch() as activity:
            history = model.fit(x, y, batch_size=4, shuffle=False, verbose=0).history
        state = [np.asarray(variable) for variable in model.variables + model.optimizer.variables]
        return activity, ([*history.values()], state)

    activity, ours = run(eagerly=False)
    assert_same(ours, run(eagerly=True)[1], 2e-5)
    return activity


def assert_whole(activity, steps=3):
    """Each step was one call of the engine, and TensorFlow computed nothing around it."""
    assert activity.calls == steps
    computed = {op for op in activity.around if "Variable" not in op and "Iterator" not in op}
    assert computed <= {"_Arg", "_DeviceArg", "_Retval", "Const", "NoOp", "Identity"}, activity.left


def sequential(*stack):
    return lambda: keras.Sequential([make() for make in stack])


def dense(units, activation=None, **options):
    return lambda: layers.Dense(units, activation, **options)


OPTIMIZERS = {
    name: kind
    for name, kind in vars(optimizers).items()
    if isinstance(kind, type)
    and name not in ("Optimizer", "LossScaleOptimizer", "MultiOptimizer", "OptimizerMap")
} | {
    "momentum": lambda: optimizers.SGD(momentum=0.9, nesterov=True, weight_decay=0.1),
    "amsgrad": lambda: optimizers.Adam(amsgrad=True, clipnorm=0.1),
    "centered": lambda: optimizers.RMSprop(momentum=0.5, centered=True, clipvalue=0.1),
    "global_clipnorm": lambda: optimizers.AdamW(global_clipnorm=0.1),
    "average": lambda: optimizers.Adam(use_ema=True),
    "exponential": lambda: optimizers.SGD(schedules.ExponentialDecay(0.1, 2, 0.5, staircase=True)),
    "cosine": lambda: optimizers.SGD(schedules.CosineDecay(0.1, 5)),
    "polynomial": lambda: optimizers.SGD(schedules.PolynomialDecay(0.1, 5, power=0.5)),
    "inverse_time": lambda: optimizers.SGD(schedules.InverseTimeDecay(0.1, 2, 0.5)),
    "piecewise": lambda: optimizers.SGD(schedules.PiecewiseConstantDecay([1], [0.1, 0.01])),
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_optimizer(optimizer):
    assert_whole(train(sequential(dense(3, "tanh")), floats(10, 5), floats(10, 3), optimizer=optimizer))


BRANCHING = {
    "accumulation": lambda: optimizers.Adam(gradient_accumulation_steps=2),
    "overwriting": lambda: optimizers.Adam(use_ema=True, ema_overwrite_frequency=2),
    "loss_scale": lambda: optimizers.LossScaleOptimizer(optimizers.Adam()),
    "warm_up": lambda: optimizers.SGD(schedules.CosineDecay(0.1, 5, warmup_target=0.2, warmup_steps=1)),
}


@pytest.mark.parametrize("optimizer", BRANCHING.values(), ids=BRANCHING)
def test_optimizer_with_a_branch(optimizer):
    activity = train(sequential(dense(3, "tanh")), floats(10, 5), floats(10, 3), optimizer=optimizer)
    assert "TanhGrad" in activity.claimed


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd", "rmsprop", "adagrad"])
def test_embedding_with_repeated_ids(optimizer):
    build = sequential(
        lambda: layers.Embedding(6, 3, mask_zero=True), layers.GlobalAveragePooling1D, dense(1)
    )
    activity = train(build, integers(10, 7, low=0, high=6), floats(10, 1), optimizer=optimizer)
    assert "GatherV2" in activity.claimed
    if optimizer.startswith("adam"):
        assert_whole(activity)


ACTIVATIONS = "elu exponential gelu hard_sigmoid leaky_relu mish relu relu6 selu silu softplus softsign"
LAYERS = {
    "activations": [dense(4, name) for name in ACTIVATIONS.split()],
    "regularizers": [
        dense(4, kernel_regularizer="l1", activity_regularizer="l2", kernel_constraint="max_norm")
    ],
    "dropout": [dense(4), lambda: layers.Dropout(0.3), lambda: layers.SpatialDropout1D(0.3)],
    "masking": [layers.Masking, dense(4), layers.GlobalAveragePooling1D],
    "batch_normalization": [dense(4, use_bias=False), layers.BatchNormalization],
    "layer_normalization": [dense(4), layers.LayerNormalization, layers.UnitNormalization],
    "group_normalization": [dense(4), lambda: layers.GroupNormalization(2)],
    "rearranging": [
        dense(4),
        lambda: layers.Permute([2, 1]),
        layers.ZeroPadding1D,
        layers.Cropping1D,
        layers.PReLU,
    ],
    "pooling": [dense(4), layers.GlobalMaxPooling1D, lambda: layers.RepeatVector(2)],
    "time_distributed": [lambda: layers.TimeDistributed(layers.Dense(4))],
    "recurrent": [
        lambda: layers.Bidirectional(layers.LSTM(3, return_sequences=True, dropout=0.2)),
        lambda: layers.GRU(4, return_sequences=True, recurrent_dropout=0.2),
        lambda: layers.SimpleRNN(2),
    ],
}


@pytest.mark.parametrize("stack", LAYERS.values(), ids=LAYERS)
def test_layers(stack):
    """With batch normalization, this is DML 297: the moving averages are stock's."""
    x = floats(10, 3, 4)
    x[::2, 0] = 0
    assert_whole(train(sequential(*stack, layers.Flatten, dense(1)), x, floats(10, 1)))


PROBABILITIES = floats(10, 3, low=0.05, high=0.95)
IDS = integers(10, low=0, high=3)
ONE_HOT = np.eye(3, dtype="float32")[IDS]
CLASSIFIERS = [
    ("sigmoid", "binary_crossentropy", ONE_HOT),
    ("softmax", "categorical_crossentropy", ONE_HOT),
    ("softmax", "sparse_categorical_crossentropy", IDS),
    (None, losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=1), IDS),
]


@pytest.mark.parametrize(("activation", "loss", "y"), CLASSIFIERS)
def test_classifier(activation, loss, y):
    assert_whole(train(sequential(dense(3, activation)), floats(10, 5), y, loss, measures=["accuracy"]))


LOSSES = [
    losses.BinaryCrossentropy(label_smoothing=0.1),
    losses.BinaryFocalCrossentropy(),
    losses.CategoricalCrossentropy(label_smoothing=0.1),
    losses.CategoricalFocalCrossentropy(),
    losses.CategoricalHinge(),
    losses.CosineSimilarity(),
    losses.Dice(),
    losses.Huber(0.3),
    losses.KLDivergence(),
    losses.LogCosh(),
    losses.MeanAbsoluteError(),
    losses.MeanAbsolutePercentageError(),
    losses.MeanSquaredLogarithmicError(),
    losses.Poisson(),
]


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
def test_loss_and_its_gradient(loss):
    def function(truth, guess):
        truth, guess = tf.ensure_shape(truth, [None, 3]), tf.ensure_shape(guess, [None, 3])
        with tf.GradientTape() as tape:
            tape.watch(guess)
            value = loss(truth, guess)
        return value, tape.gradient(value, guess)

    activity = compare(function, (ONE_HOT + 0.1, PROBABILITIES), tolerance=1e-5)
    assert not activity.left


def test_metrics():
    names = ["mae", "mape", "msle", "binary_accuracy", "categorical_accuracy", "cosine_similarity"]
    every = [*names, metrics.RootMeanSquaredError, lambda: metrics.F1Score("macro"), metrics.R2Score]
    assert_whole(train(sequential(dense(3, "sigmoid")), floats(10, 5), ONE_HOT, measures=every))


def test_metrics_that_need_ops_of_tensorflow():
    every = [
        metrics.AUC,
        metrics.Precision,
        metrics.Recall,
        lambda: metrics.TopKCategoricalAccuracy(2),
        "hinge",
    ]
    assert (
        "SigmoidGrad"
        in train(sequential(dense(3, "sigmoid")), floats(10, 5), ONE_HOT, measures=every).claimed
    )


def test_evaluate_and_predict():
    model = keras.Sequential(
        [layers.Dense(4, "relu"), layers.LayerNormalization(), layers.Dense(3, "softmax")]
    )
    model.compile(loss="categorical_crossentropy")
    x = floats(10, 5)
    expected = model(x)
    with watch() as activity:
        assert_close(model.predict(x, verbose=0), expected)
        assert_close(
            model.evaluate(x, ONE_HOT, verbose=0), losses.CategoricalCrossentropy()(ONE_HOT, expected)
        )
    assert_whole(activity, steps=2)
