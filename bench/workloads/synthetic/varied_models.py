"""Models of many kinds, unlike the workloads, on synthetic data. See `serve` for how to choose one."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import architectures as nets
import keras
import numpy as np
import tensorflow as tf
from common import measure
from keras import applications, layers, optimizers
from serving import serve


def build(network, shape, dtype="float32"):
    x = keras.Input(shape[1:], dtype=dtype)
    return keras.Model(x, network(x))


def forward_gflop(model, batch):
    """Counts the multiplications and additions of the dense layers and the convolutions."""
    flops = 0
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            flops += 1e9 * forward_gflop(layer, batch)
        elif kernels := [weight for weight in layer.weights if weight.name.endswith("kernel")]:
            places = layer.input if isinstance(layer, layers.Conv2DTranspose) else layer.output
            flops += 2 * batch * math.prod(places.shape[1:-1]) * sum(math.prod(k.shape) for k in kernels)
    return flops / 1e9


def measure_epochs(model, x, y, batch_size, **labels):
    """Prints what `measure` does, for the epochs of one `fit`.

    Each call of `fit` costs stock some 80 ms that Wootz saves, which could hide a step that is slower.
    """
    ends = [time.perf_counter()]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    history = model.fit(x, y, batch_size, epochs=4, shuffle=False, verbose=0, callbacks=[clock]).history
    first, *later = np.diff(ends)
    times = {"ms": 1e3 * min(later) * batch_size / len(x), "warm_up_s": first - min(later)}
    print(json.dumps(times | {"losses": history["loss"]} | labels))


@dataclass
class Fit:
    """A model under `fit`."""

    network: Callable
    shape: tuple  # Of a batch.
    steps: int  # Enough for half a second or so on stock.
    optimizer: optimizers.Optimizer
    classes: int = 0  # If any, a classifier's head goes on top.
    ids: int = 0  # If any, the inputs are integers below this.
    policy: str = "float32"

    def measure(self, name):
        keras.config.set_dtype_policy(self.policy)
        model = build(self.with_head, self.shape, "int32" if self.ids else "float32")
        keras.config.set_dtype_policy("float32")
        model.compile(
            self.optimizer, keras.losses.SparseCategoricalCrossentropy(True) if self.classes else "mse"
        )
        random, rows = np.random.default_rng(1), self.steps * self.shape[0]
        inputs, outputs = (rows, *self.shape[1:]), (rows, *model.output_shape[1:])
        x = random.integers(0, self.ids, inputs, "int32") if self.ids else random.random(inputs, "float32")
        y = (
            random.integers(0, self.classes, outputs[:-1])
            if self.classes
            else random.random(outputs, "float32")
        )
        # A step is three products for each layer: forward, and for each of the two gradients.
        gflop = 3 * forward_gflop(model, self.shape[0]) if self.convolves(model) else 0
        measure_epochs(model, x, y, self.shape[0], name=name, gflop=gflop)

    def with_head(self, x):
        x = self.network(x)
        return layers.Dense(self.classes)(x) if self.classes and x.shape[-1] != self.classes else x

    def convolves(self, model):
        kernels = [weight for weight in model.weights if weight.name.endswith("kernel")]
        planar = any("conv" in kernel.path and len(kernel.shape) in (3, 4) for kernel in kernels)
        return planar and self.policy == "float32"


class GradientPenalty:
    """WGAN-GP: two optimizers and a gradient of a gradient, in one `tf.function`."""

    BATCH, STEPS = 16, 4

    def measure(self, name):
        shape = (self.BATCH, 32, 32, 3)
        generator, critic = build(nets.image_decoder, (self.BATCH, 64)), build(nets.image_critic, shape)
        for_generator, for_critic = optimizers.RMSprop(2e-5), optimizers.Adam(2e-5, beta_1=0.5)

        @tf.function
        def step(real, code, blend):
            fake = generator(code)
            mixed = blend * real + (1 - blend) * fake
            with tf.GradientTape() as tape:
                with tf.GradientTape() as inner:
                    inner.watch(mixed)
                    score = critic(mixed)
                slope = tf.sqrt(tf.reduce_sum(tf.square(inner.gradient(score, mixed)), [1, 2, 3]))
                loss = tf.reduce_mean(critic(fake) - critic(real)) + 10 * tf.reduce_mean(tf.square(slope - 1))
            for_critic.apply(tape.gradient(loss, critic.trainable_weights), critic.trainable_weights)
            with tf.GradientTape() as tape:
                score = -tf.reduce_mean(critic(generator(code)))
            for_generator.apply(
                tape.gradient(score, generator.trainable_weights), generator.trainable_weights
            )
            return loss

        random = np.random.default_rng(1)
        shapes = shape, (self.BATCH, 64), (self.BATCH, 1, 1, 1)
        batches = [[tf.constant(random.random(s, "float32")) for s in shapes] for _ in range(self.STEPS)]
        # The critic's passes: three each for real and fake, four for the penalty, two for the generator.
        gflop = 12 * forward_gflop(critic, self.BATCH) + 3 * forward_gflop(generator, self.BATCH)
        measure(lambda: np.mean([step(*batch) for batch in batches]), self.STEPS, name=name, gflop=gflop)


class EagerLoop:
    """A small Q-network in a hand-written eager loop."""

    STEPS = 30

    def measure(self, name):
        model = build(lambda x: layers.Dense(4)(nets.perceptron(x, 64, 64)), (32, 8))
        optimizer = optimizers.AdamW(clipnorm=1.0)
        batches = np.random.default_rng(1).random((self.STEPS, 32, 8), "float32")

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(keras.losses.huber(3 * x[:, :1], tf.reduce_max(model(x), 1, True)))
            optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
            return loss

        measure(lambda: np.mean([step(x) for x in batches]), self.STEPS, name=name)


def application(make):
    def network(x):
        return make(include_top=False, weights=None, input_tensor=x, pooling="avg").output

    # A deep net with fresh batch norms is chaotic at a usual rate: stock would not follow itself.
    return Fit(network, (16, 64, 64, 3), 2, optimizers.SGD(1e-6, momentum=0.9), classes=10)


def perceptron(*widths):
    return lambda x: nets.perceptron(x, *widths)


def momentum(rate=0.003):
    return optimizers.SGD(rate, momentum=0.9)


def adam():
    return optimizers.Adam(1e-4)


# Each case is made when it is needed, after the seed is set.
CASES = {
    "resnet50": lambda: application(applications.ResNet50),
    "efficientnet_b0": lambda: application(applications.EfficientNetB0),
    "densenet121": lambda: application(applications.DenseNet121),
    "vgg": lambda: Fit(nets.vgg, (32, 32, 32, 3), 8, momentum(), classes=100),
    "lenet_batch_1": lambda: Fit(nets.lenet, (1, 32, 32, 1), 400, momentum(0.001), classes=10),
    "unet": lambda: Fit(nets.unet, (4, 96, 96, 3), 6, adam()),
    "separable": lambda: Fit(nets.small_xception, (16, 64, 64, 3), 8, momentum(0.001), classes=10),
    "grouped": lambda: Fit(nets.small_resnext, (16, 32, 32, 3), 2, momentum(), classes=10),
    "dilated": lambda: Fit(nets.atrous_pyramid, (8, 64, 64, 3), 10, adam()),
    "conv1d_text": lambda: Fit(nets.text_convolutions, (32, 200), 12, adam(), classes=4, ids=5000),
    "wavenet": lambda: Fit(nets.wavenet, (8, 1024, 1), 12, adam()),
    "convolutional_vae": lambda: Fit(nets.convolutional_vae, (32, 32, 32, 3), 12, adam()),
    "wgan_gp": GradientPenalty,
    "conv3d": lambda: Fit(nets.volumes, (4, 24, 24, 24, 1), 50, momentum(), classes=2),
    "dense_vae": lambda: Fit(nets.dense_vae, (100, 784), 100, adam()),
    "wide_mlp": lambda: Fit(perceptron(4096, 4096), (128, 1024), 3, adam(), classes=100),
    "recommender": lambda: Fit(nets.recommender, (512, 2), 40, optimizers.SGD(0.1), 2, ids=1_000_000),
    "mixed_float16": lambda: Fit(perceptron(256, 256), (64, 128), 200, adam(), 10, policy="mixed_float16"),
    "mixed_bfloat16": lambda: Fit(
        nets.small_xception, (16, 32, 32, 3), 8, momentum(0.0002), 10, policy="mixed_bfloat16"
    ),
    "float64": lambda: Fit(perceptron(256, 256), (64, 128), 250, adam(), 10, policy="float64"),
    "batch_1": lambda: Fit(perceptron(512, 512), (1, 256), 250, optimizers.SGD(0.001), classes=10),
    "batch_4096": lambda: Fit(perceptron(256, 128, 64), (4096, 100), 40, adam(), classes=5),
    "causal_transformer": lambda: Fit(nets.causal_transformer, (8, 128), 8, adam(), classes=500, ids=500),
    "gated_cell": lambda: Fit(layers.RNN(nets.MinimalGatedCell(80)), (24, 50, 12), 40, adam(), classes=6),
    "eager_loop": EagerLoop,
}

serve(CASES, lambda name, case: case.measure(name))
