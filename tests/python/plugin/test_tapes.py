"""Steps that users write with `GradientTape` under `tf.function` are compiled, and follow the eager ones."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers, optimizers
from oracle import compare, floats, watch
from support import assert_same

STEPS = 3


def network(inputs, outputs):
    return keras.Sequential([keras.Input([inputs]), layers.Dense(6, "tanh"), layers.Dense(outputs)])


def follow_eager(make_step):
    """Checks that each step is one call of the engine, and that it leaves what the eager step does."""

    def run(wrap):
        keras.utils.set_random_seed(1)
        step, owners = make_step()
        step = wrap(step)
        losses = [np.asarray(step(tf.constant(floats(4, 3, seed=seed)))) for seed in range(STEPS)]
        return losses, [np.asarray(variable) for owner in owners for variable in owner.variables]

    with watch() as activity:
        actual = run(tf.function)
    assert_same(actual, run(lambda step: step), 2e-5)
    assert activity.calls == STEPS, activity.left


def descend(optimizer, tape, loss, model):
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


def test_a_tape_and_an_optimizer():
    def make_step():
        model, optimizer = network(3, 2), optimizers.Adam(0.01, clipnorm=0.5)

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(model(x) - x[:, :2]))
            descend(optimizer, tape, loss, model)
            return loss

        return step, [model, optimizer]

    follow_eager(make_step)


def test_two_optimizers_and_a_gradient_penalty():
    """The generator learns from the critic as the same step has just left it."""

    def make_step():
        generator, critic = network(3, 3), network(3, 1)
        for_generator, for_critic = optimizers.RMSprop(0.01), optimizers.Adam(0.05)

        def step(real):
            fake = generator(tf.sin(real))
            mixed = (real + fake) / 2
            with tf.GradientTape() as tape:
                with tf.GradientTape() as inner:
                    inner.watch(mixed)
                    score = critic(mixed)
                penalty = tf.square(tf.norm(inner.gradient(score, mixed), axis=1) - 1)
                loss = tf.reduce_mean(critic(fake) - critic(real)) + tf.reduce_mean(
                    penalty + tf.square(score[:, 0])
                )
            descend(for_critic, tape, loss, critic)
            with tf.GradientTape() as tape:
                score = -tf.reduce_mean(critic(generator(tf.sin(real))))
            descend(for_generator, tape, score, generator)
            return loss + score

        return step, [generator, critic, for_generator, for_critic]

    follow_eager(make_step)


def test_a_third_derivative():
    def derivative(function):
        def slope(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = function(x)
            return tape.gradient(y, x)

        return slope

    def function(x):
        return (
            tf.nn.softplus(x) * tf.sigmoid(x)
            + tf.nn.elu(x) * tf.sqrt(x * x + 1)
            + tf.nn.softmax(x) * tf.tanh(x)
        )

    third = derivative(derivative(derivative(function)))
    assert not compare(lambda x: third(tf.ensure_shape(x, [None, 5])), (floats(4, 5),), tolerance=2e-5).left
