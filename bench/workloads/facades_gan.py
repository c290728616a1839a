"""CycleGAN on facades: four nets and four optimizers in one hand-written `tf.function`."""

import keras
import numpy as np
import tensorflow as tf
from common import DATA, images, measure
from keras import layers

keras.utils.set_random_seed(1)
SIDE, BATCH = 128, 2
pairs = images(sorted((DATA / "facades/train").iterdir())[:8], 2 * SIDE, SIDE)
photos, maps = pairs[:, :, :SIDE], pairs[::-1, :, SIDE:]


def block(x, convolution, filters):
    x = convolution(filters, 4, strides=2, padding="same", use_bias=False)(x)
    return layers.LeakyReLU(0.2)(layers.GroupNormalization(groups=-1)(x))


def generator():
    x = image = keras.Input((SIDE, SIDE, 3))
    skips = []
    for filters in (32, 64, 128, 256):
        x = block(x, layers.Conv2D, filters)
        skips.append(x)
    for skip in skips[-2::-1]:
        x = layers.Concatenate()([block(x, layers.Conv2DTranspose, skip.shape[-1]), skip])
    return keras.Model(image, layers.Conv2DTranspose(3, 4, 2, "same", activation="tanh")(x))


def critic():
    x = image = keras.Input((SIDE, SIDE, 3))
    for filters in (32, 64, 128):
        x = block(x, layers.Conv2D, filters)
    return keras.Model(image, layers.Conv2D(1, 4)(layers.ZeroPadding2D()(x)))


nets = to_map, to_photo, map_critic, photo_critic = generator(), generator(), critic(), critic()
optimizers = [keras.optimizers.Adam(2e-4, beta_1=0.5) for _ in nets]
for net, optimizer in zip(nets, optimizers):
    optimizer.build(net.trainable_variables)


def miss(scores, target):
    return tf.reduce_mean(tf.square(scores - target))


@tf.function
def step(photo, label_map):
    with tf.GradientTape(persistent=True) as tape:
        fake_map, fake_photo = to_map(photo), to_photo(label_map)
        cycle = 10 * tf.reduce_mean(
            tf.abs(to_photo(fake_map) - photo) + tf.abs(to_map(fake_photo) - label_map)
        )
        map_score, photo_score = map_critic(fake_map), photo_critic(fake_photo)
        losses = (
            cycle + miss(map_score, 1),
            cycle + miss(photo_score, 1),
            miss(map_critic(label_map), 1) + miss(map_score, 0),
            miss(photo_critic(photo), 1) + miss(photo_score, 0),
        )
    gradients = [tape.gradient(loss, net.trainable_variables) for loss, net in zip(losses, nets)]
    for net, optimizer, gradient in zip(nets, optimizers, gradients):
        optimizer.apply_gradients(zip(gradient, net.trainable_variables))
    return cycle


def epoch():
    return np.mean([step(photos[i : i + BATCH], maps[i : i + BATCH]) for i in range(0, len(photos), BATCH)])


measure(epoch, len(photos) // BATCH)
