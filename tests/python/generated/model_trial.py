"""Trains a random model in the ways that users do, and notes all that comes of it."""

import numpy as np
import tensorflow as tf


class Trial:
    """`results` has the logs, the predictions, the weights' changes and the optimizer's state.

    Most optimizers divide a gradient's size out of the step. Their state, and a tape's gradients, keep it.
    """

    def __init__(self, model, batch_size, x, y, weights=None, jitter=None, varies_length=False):
        self.results = {}
        self._model, self._batch_size, self._varies_length = model, batch_size, varies_length
        self._jitter = jitter or (lambda array: array)
        self._data = tf.nest.map_structure(self._jitter, (x, y) if weights is None else (x, y, weights))
        self._rows = len(tf.nest.flatten(x)[0])
        self._optimizers = [model.optimizer]
        self._start = []

    def start(self, spread):
        """Moves the weights by `spread`, as training would have: zeros and ones can hide a missing term."""
        random = np.random.default_rng(0)
        for weight in self._model.weights:
            value = weight.numpy()
            if value.dtype == np.float32:
                shift = random.uniform(-spread, spread, value.shape) / np.sqrt(np.prod(value.shape[:-1]))
                value = self._jitter((value + shift).astype("float32"))
                weight.assign(value)
            self._start.append(value)

    def build_early(self):
        """Makes the variables of the optimizer and the metrics. A step that makes any is traced twice."""
        model = self._model
        if hasattr(model.optimizer, "build"):
            model.optimizer.build(model.trainable_weights)
        x, y, *_ = tf.nest.map_structure(tf.constant, self._slice(slice(1)))
        guesses = [tf.fill([1, *output.shape[1:]], 0.5) for output in model.outputs]
        model.compute_metrics(x, y, guesses if len(guesses) > 1 else guesses[0], None)
        model.reset_metrics()

    def fit(self, source, validate=False, class_weight=None, **options):
        if validate:
            options["validation_data"] = self._slice(slice(self._batch_size))
        history = self._model.fit(**self._feed(source), class_weight=class_weight, verbose=0, **options)
        self._note("history", history.history)

    def train_on_batches(self, epochs):
        for step, batch in enumerate(self._batches() * epochs):
            self._note(f"step {step}", self._model.train_on_batch(*batch, return_dict=True))

    def tape_loop(self, epochs, traced, penalty=False, second_optimizer=None):
        """`penalty` adds a gradient to the loss. A second optimizer takes every other weight."""
        model = self._model
        self._optimizers += [second_optimizer] if second_optimizer else []

        def step(x, y, weights=None):
            with tf.GradientTape() as tape:
                predictions, slopes = self._call_with_slopes(x) if penalty else (model(x, training=True), [])
                loss = model.compute_loss(x=x, y=y, y_pred=predictions, sample_weight=weights)
                loss += sum(0.01 * tf.reduce_mean(tf.square(slope)) for slope in slopes)
            variables = model.trainable_weights
            pairs = zip(tape.gradient(loss, variables), variables, strict=True)
            pairs = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
            for index, optimizer in enumerate(self._optimizers):
                if share := pairs[index :: len(self._optimizers)]:
                    optimizer.apply_gradients(share)
            return {"loss": loss, "gradient": [tf.convert_to_tensor(gradient) for gradient, _ in pairs]}

        batches = tf.nest.map_structure(tf.constant, self._batches())
        if traced:
            step = tf.function(step, reduce_retracing=True, autograph=False)
        for index, batch in enumerate(batches * epochs):
            self._note(f"step {index}", step(*batch))

    def evaluate(self, source):
        self._note("evaluation", self._model.evaluate(**self._feed(source), verbose=0, return_dict=True))

    def predict(self):
        self._note("prediction", self._model.predict(self._data[0], batch_size=self._batch_size, verbose=0))

    def call(self):
        x = tf.nest.map_structure(tf.constant, self._batches()[0][0])
        self._note("call", self._model(x, training=False))

    def predict_no_rows(self):
        self._note("no rows", self._model.predict_on_batch(self._slice(slice(0))[0]))

    def finish(self):
        for index, (weight, start) in enumerate(zip(self._model.weights, self._start, strict=True)):
            self.results[f"change of weight {index}, {weight.name}"] = weight.numpy() - start
        for number, optimizer in enumerate(self._optimizers):
            variables = optimizer.variables() if callable(optimizer.variables) else optimizer.variables
            for index, variable in enumerate(variables):
                self.results[f"optimizer {number}, variable {index}, {variable.name}"] = variable.numpy()

    def _call_with_slopes(self, x):
        floats = [tensor for tensor in tf.nest.flatten(x) if tensor.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(floats)
            predictions = self._model(x, training=True)
            total = sum(tf.reduce_sum(tf.square(output)) for output in tf.nest.flatten(predictions))
        return predictions, [slope for slope in tape.gradient(total, floats) if slope is not None]

    def _slice(self, rows):
        return tf.nest.map_structure(lambda array: array[rows], self._data)

    def _batches(self):
        starts = range(0, self._rows, self._batch_size)
        batches = [self._slice(slice(start, start + self._batch_size)) for start in starts]
        if self._varies_length:
            batches[1::2] = [(x[:, :-1], *rest) for x, *rest in batches[1::2]]
        return batches

    def _feed(self, source):
        """The arguments that give `fit` or `evaluate` its data."""
        if source == "tf.data":
            whole = self._rows % self._batch_size == 0
            return {"x": tf.data.Dataset.from_tensor_slices(self._data).batch(self._batch_size, whole)}
        if source == "generator":
            batches = self._batches()
            specs = tf.nest.map_structure(lambda array: tf.TensorSpec(array.shape, array.dtype), batches[0])
            for batch in batches[1:]:
                specs = tf.nest.map_structure(_widen, specs, batch)
            return {"x": tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=specs)}
        data = tf.nest.map_structure(tf.constant, self._data) if source == "tensors" else self._data
        return dict(zip(("x", "y", "sample_weight"), data, strict=False), batch_size=self._batch_size)

    def _note(self, name, results):
        if isinstance(results, dict):
            for key, result in results.items():
                self._note(f"{name}, {key}", result)
        elif isinstance(results, list | tuple):
            for index, result in enumerate(results):
                self._note(f"{name} {index}", result)
        else:
            self.results[name] = np.asarray(results, "float32")


def _widen(spec, array):
    return spec.most_specific_common_supertype([tf.TensorSpec(array.shape, array.dtype)])
