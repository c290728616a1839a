"""Random heads, with their losses, metrics and targets."""

from typing import NamedTuple

from model_script import Code, Layer, call


class Head(NamedTuple):
    layer: Layer
    loss: Code
    metrics: list
    # The name of a function in `model_data`, and its arguments.
    targets: tuple


def _regression(script, shape):
    losses = ["MeanSquaredError", "MeanSquaredError", "MeanAbsoluteError", "Huber", "LogCosh"]
    metrics = ["MeanAbsoluteError()", "RootMeanSquaredError()", "MeanSquaredError()", "LogCoshError()"]
    if shape[-1] > 1:
        losses.append("CosineSimilarity")
        metrics.append("CosineSimilarity()")
    return None, script.pick(*losses), {}, metrics, ("numbers", shape)


def _counts(script, shape):
    loss = script.pick("Poisson", "MeanSquaredLogarithmicError")
    metrics = ["Poisson()", "MeanAbsolutePercentageError()", "MeanSquaredLogarithmicError()"]
    return "softplus", loss, {}, metrics, ("amounts", shape)


def _binary(script, shape):
    newer = [] if script.is_legacy else ["Dice", "Tversky"]
    loss = script.pick(
        *["BinaryCrossentropy"] * 3, "BinaryFocalCrossentropy", "Hinge", "SquaredHinge", *newer
    )
    if "Hinge" in loss:
        return None, loss, {}, ["Hinge()", "SquaredHinge()"], ("bits", shape)
    options = {}
    if "Crossentropy" in loss:
        options = {"from_logits": script.maybe(0.4, True), "label_smoothing": script.maybe(0.2, 0.1)}
    if options.get("from_logits"):
        return None, loss, options, ["BinaryAccuracy(threshold=0.0)"], ("bits", shape)
    metrics = ["BinaryAccuracy()", "BinaryCrossentropy()", "Precision()", "Recall()", "AUC(num_thresholds=9)"]
    return "sigmoid", loss, options, metrics, ("bits", shape)


def _categorical(script, shape):
    loss = script.pick(*["CategoricalCrossentropy"] * 3, "CategoricalFocalCrossentropy", "KLDivergence")
    options = {}
    if "Crossentropy" in loss:
        options = {"from_logits": script.maybe(0.4, True), "label_smoothing": script.maybe(0.3, 0.1)}
    metrics = ["CategoricalAccuracy()", "TopKCategoricalAccuracy(2)", "CategoricalHinge()"]
    return None if options.get("from_logits") else "softmax", loss, options, metrics, ("one_hot", shape)


def _sparse(script, shape):
    options = {"from_logits": script.maybe(0.5, True), "ignore_class": script.maybe(0.15, 0)}
    metrics = ["SparseCategoricalAccuracy()", "SparseTopKCategoricalAccuracy(2)"]
    activation = None if options["from_logits"] else "softmax"
    return activation, "SparseCategoricalCrossentropy", options, metrics, ("classes", shape[:-1], shape[-1])


def head(script, x):
    kind = script.weighted({_regression: 4, _counts: 1, _binary: 2.5, _categorical: 2, _sparse: 3})
    units = script.pick(2, 3, 5, 10, 17) if kind in (_categorical, _sparse) else script.pick(1, 1, 2, 3, 9)
    shape = (*x.shape[:-1], units)
    activation, loss, options, metrics, targets = kind(script, shape)
    if x.rank == 1 and script.batch_size <= 4:
        newer = [] if script.is_legacy else ["mean_with_sample_weight"]
        options["reduction"] = script.maybe(0.15, "sum", *newer)
    chosen = script.random.sample(metrics, script.pick(0, 1, 1, min(2, len(metrics))))
    return Head(
        Layer(call("layers.Dense", units, activation=activation), shape, keeps_mask=True),
        call(f"keras.losses.{loss}", **options),
        [Code(f"keras.metrics.{metric}") for metric in chosen],
        targets,
    )
