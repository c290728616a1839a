"""The networks of varied_models.py that Keras does not ship. Each takes its input and returns its output."""

import keras
from keras import layers, ops


def normalized(x, layer, activation="relu"):
    return layers.Activation(activation)(layers.BatchNormalization()(layer(x)))


def perceptron(x, *widths, activation="relu"):
    for width in widths:
        x = layers.Dense(width, activation)(x)
    return x


def vgg(x):
    for width in (32, 64, 128):
        x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        x = layers.MaxPooling2D()(x)
    return perceptron(layers.Flatten()(x), 128)


def lenet(x):
    for width in (6, 16):
        x = layers.AveragePooling2D(2)(layers.Conv2D(width, 5, activation="tanh")(x))
    return perceptron(layers.Flatten()(x), 120, 84, activation="tanh")


def unet(x):
    def block(x, width):
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        return x

    skips = []
    for width in (16, 32, 64):
        skips.append(block(x, width))
        x = layers.MaxPooling2D()(skips[-1])
    x = block(x, 128)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 2, strides=2)(x)
        x = block(layers.Concatenate()([x, skip]), skip.shape[-1])
    return layers.Conv2D(3, 1)(x)


def small_xception(x):
    x = normalized(x, layers.Conv2D(32, 3, strides=2, padding="same"))
    for width in (64, 128, 256):
        shortcut = layers.Conv2D(width, 1, strides=2)(x)
        for _ in range(2):
            x = normalized(x, layers.SeparableConv2D(width, 3, padding="same"))
        x = layers.MaxPooling2D(3, strides=2, padding="same")(x) + shortcut
    return layers.GlobalAveragePooling2D()(x)


def small_resnext(x):
    x = normalized(x, layers.Conv2D(128, 3, strides=2, padding="same"))
    for _ in range(3):
        y = normalized(x, layers.Conv2D(64, 1, use_bias=False))
        y = normalized(y, layers.Conv2D(64, 3, padding="same", groups=8, use_bias=False))
        x = layers.ReLU()(x + normalized(y, layers.Conv2D(128, 1, use_bias=False), "linear"))
    return layers.GlobalAveragePooling2D()(x)


def atrous_pyramid(x):
    features = layers.Conv2D(48, 5, strides=2, padding="same", activation="relu")(x)
    branches = [layers.Conv2D(32, 3, padding="same", dilation_rate=rate)(features) for rate in (1, 2, 4, 6)]
    x = layers.Activation("silu")(layers.GroupNormalization(8)(layers.Concatenate()(branches)))
    return layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(3, 1)(x))


def text_convolutions(ids):
    x = layers.Dropout(0.2)(layers.Embedding(5000, 64)(ids))
    widths = [
        layers.GlobalMaxPooling1D()(layers.Conv1D(100, size, activation="relu")(x)) for size in (3, 4, 7)
    ]
    return layers.Concatenate()(widths)


def wavenet(x):
    x = layers.Conv1D(32, 1)(x)
    for rate in (1, 2, 4, 8, 16, 32):
        value, gate = (
            layers.Conv1D(32, 2, padding="causal", dilation_rate=rate, activation=activation)(x)
            for activation in ("tanh", "sigmoid")
        )
        x = x + layers.Conv1D(32, 1)(value * gate)
    return layers.Conv1D(1, 1)(x)


def volumes(x):
    for width in (8, 16):
        x = layers.MaxPooling3D()(normalized(x, layers.Conv3D(width, 3, padding="same")))
    return perceptron(layers.GlobalAveragePooling3D()(x), 32)


def causal_transformer(ids):
    x = layers.Embedding(500, 96)(ids)
    for _ in range(3):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, 24, dropout=0.1)(y, y, use_causal_mask=True)
        x = x + layers.Dense(96)(layers.Dense(384, "gelu")(layers.LayerNormalization()(x)))
    return layers.Dense(500)(x)


def recommender(ids):
    user, item = layers.Embedding(1_000_000, 32)(ids[:, 0]), layers.Embedding(50_000, 32)(ids[:, 1] % 50_000)
    return perceptron(layers.Concatenate()([user, item, user * item]), 64, 32)


class Sampling(layers.Layer):
    """The code of a variational autoencoder, and its part of the loss."""

    def __init__(self):
        super().__init__()
        self.seed = keras.random.SeedGenerator(1)

    def call(self, moments):
        mean, log_variance = ops.split(moments, 2, axis=-1)
        self.add_loss(0.05 * ops.mean(ops.square(mean) + ops.exp(log_variance) - log_variance - 1))
        return mean + ops.exp(log_variance / 2) * keras.random.normal(ops.shape(mean), seed=self.seed)


def dense_vae(x):
    code = Sampling()(layers.Dense(40)(perceptron(x, 400, 200)))
    return layers.Dense(x.shape[-1])(perceptron(code, 200, 400))


def convolutional_vae(x):
    for width in (32, 64):
        x = layers.Conv2D(width, 3, strides=2, padding="same", activation="relu")(x)
    return image_decoder(Sampling()(layers.Dense(32)(layers.Flatten()(x))))


def image_decoder(code):
    x = layers.Reshape((8, 8, 64))(layers.Dense(8 * 8 * 64, "relu")(code))
    for width in (64, 32):
        x = layers.Conv2DTranspose(width, 4, strides=2, padding="same", activation="relu")(x)
    return layers.Conv2D(3, 3, padding="same", activation="tanh")(x)


def image_critic(x):
    for width in (32, 64, 128):
        x = layers.LeakyReLU(0.2)(layers.Conv2D(width, 5, strides=2, padding="same")(x))
    return layers.Dense(1)(layers.Flatten()(x))


class MinimalGatedCell(layers.Layer):
    """The minimal gated unit of Zhou, Wu, Zhang and Zhou (2016)."""

    def __init__(self, units):
        super().__init__()
        self.state_size = units
        self.forget, self.propose = layers.Dense(units, "sigmoid"), layers.Dense(units, "tanh")

    def build(self, shape):
        for layer in (self.forget, self.propose):
            layer.build((None, shape[-1] + self.state_size))

    def call(self, x, states):
        gate = self.forget(ops.concatenate([x, states[0]], -1))
        state = (1 - gate) * states[0] + gate * self.propose(ops.concatenate([x, gate * states[0]], -1))
        return state, [state]
