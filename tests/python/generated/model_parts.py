"""Layers, cells and a model of the kinds that users write, for either Keras."""

import functools
import types

import tensorflow as tf


@functools.cache
def parts_for(keras):
    class Maskable(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.supports_masking = True

    class Gate(Maskable):
        """Has a scalar weight, a loss of its own, and a running mean that it updates while it trains."""

        def build(self, shape):
            self.slope = self.add_weight(name="slope", shape=(), initializer="ones")
            self.mean = self.add_weight(name="mean", shape=shape[-1:], initializer="zeros", trainable=False)

        def call(self, x, training=False):
            gate = tf.sigmoid(self.slope * (x - self.mean))
            self.add_loss(0.1 * tf.reduce_mean(tf.square(gate)))
            if training:
                mean = tf.reduce_mean(tf.reshape(x, [-1, x.shape[-1]]), 0)
                self.mean.assign_add(0.25 * (mean - self.mean))
            return x * gate

        def compute_output_shape(self, shape):
            return shape

    class Positions(Maskable):
        def __init__(self, count):
            super().__init__()
            self.count = count

        def build(self, shape):
            self.table = self.add_weight(name="table", shape=(self.count, shape[-1]), initializer="uniform")

        def call(self, x):
            return x + tf.gather(self.table, tf.range(tf.shape(x)[1]))

    class Transposed(Maskable):
        """Multiplies by the transpose of another layer's matrix."""

        def __init__(self, owner, attribute):
            super().__init__()
            self.matrix = lambda: getattr(owner, attribute)

        def call(self, x):
            return tf.matmul(x, tf.convert_to_tensor(self.matrix()), transpose_b=True)

    class WithScores(keras.layers.Layer):
        """Makes attention's scores count towards the loss."""

        def call(self, pair):
            outputs, scores = pair
            return outputs + tf.reduce_mean(tf.square(scores), [1, 3])[..., None]

    class LeakyCell(keras.layers.Layer):
        """Has two states of different sizes, and an output that is neither."""

        def __init__(self, units):
            super().__init__()
            self.state_size, self.output_size = [units, 1], units

        def build(self, shape):
            self.kernel = self.add_weight(
                name="kernel", shape=(shape[-1] + self.output_size, self.output_size)
            )
            self.leak = self.add_weight(name="leak", shape=(self.output_size,), initializer="zeros")
            self.built = True

        def call(self, x, states):
            hidden, level = states
            leak = tf.sigmoid(self.leak + level)
            hidden = leak * hidden + (1 - leak) * tf.tanh(tf.concat([x, hidden], -1) @ self.kernel)
            return 2 * hidden, [hidden, 0.5 * level + tf.reduce_mean(hidden, -1, keepdims=True)]

    class NormedCell(keras.layers.LSTMCell):
        def call(self, x, states, training=False):
            output, (_, memory) = super().call(x, states, training=training)
            output *= tf.math.rsqrt(tf.reduce_mean(tf.square(output), -1, keepdims=True) + 0.1)
            return output, [output, memory]

    class OwnStep(keras.Model):
        """Trains twice on each batch, so that the second pass reads what the first has written."""

        def train_step(self, data):
            first = super().train_step(data)
            return super().train_step(data) | {"first_loss": first["loss"]}

    def penalize_weights(model):
        penalty = keras.regularizers.L2(0.05)
        for weight in model.trainable_weights:
            if isinstance(weight, tf.Variable):
                model.add_loss(functools.partial(penalty, weight))
            else:
                weight.regularizer = penalty

    parts = Gate, Positions, Transposed, WithScores, LeakyCell, NormedCell, OwnStep, penalize_weights
    return types.SimpleNamespace(**{part.__name__: part for part in parts})
