"""How a classifier is built and trained."""

import math
from collections.abc import Sequence

import numpy as np

from wootz import layers, losses, ops
from wootz._arrays import Array
from wootz._graph import Graph, Value
from wootz._images.description import Description
from wootz._images.examples import Example
from wootz._images.preparation import Augmentation, View
from wootz._images.recipe import SMALL_SIDE, Head, Method, typical_size
from wootz._images.results import Round

_PRETRAINED_SIDE = 224


class Classifier:
    def __init__(self, labels: list[str], examples: Sequence[Example], method: Method) -> None:
        count = len(examples)
        self._is_from_scratch = method is Method.FROM_SCRATCH
        self.kept_views = 0
        if self._is_from_scratch:
            width, height = typical_size(examples)
            scale = min(SMALL_SIDE / max(width, height), 1)
            size = max(round(width * scale), 1), max(round(height * scale), 1)
            channels = 1 if all(each.is_grey for each in examples) else 3
            # Small images are often letters or signs, which a mirror would change.
            self.augmentation = Augmentation((0.9, 1.1), stretch=0.05, shift=0.05, light=0.1, flips=False)
            self.batch_size = min(max(count // 16, 16), 128)
            self.learning_rate = 3e-3
            samples = min(max(100 * count, 4000), max(200_000, 3 * count))
        else:
            size, channels = (_PRETRAINED_SIDE, _PRETRAINED_SIDE), 3
            self.augmentation = Augmentation((0.65, 1), stretch=0.15, shift=0, light=0.2, flips=True)
            self.learning_rate = 1e-3
            if method is Method.FROZEN:
                # The backbone is nearly all the work, and a large set has variety enough.
                self.kept_views = min(max(2000 // count, 1), 5)
                self.batch_size, samples = 32, max(30 * count, 10_000)
            else:
                self.batch_size, samples = 16, max(6 * count, 1000)
        self.steps = math.ceil(samples / self.batch_size)
        self.stages = max(math.ceil(math.log2(max(size) / 4)), 1)  # Down to a map of at most 4x4.
        self.description = Description("classifier", labels, *size, channels)

    def features(self, maps: list[Value]) -> list[Value]:
        return [ops.flatten(maps[-1]) if self._is_from_scratch else ops.mean(maps[-1], (1, 2))]

    def head(self, graph: Graph, features: list[Value]) -> Head:
        (x,) = features
        if self._is_from_scratch:
            x = layers.dense(x, 128, "relu", name="hidden")
        else:
            x = layers.layer_norm(x, epsilon=1e-6, name="norm")
        # From zero, the first steps give each class the mean of its features, which few images suffice for.
        classes = len(self.description.labels)
        kernel = graph.weight("head/kernel", np.zeros((x.shape[-1] or 0, classes)))
        logits = layers.dropout(x, 0.2) @ kernel + graph.weight("head/bias", np.zeros(classes))
        truth = graph.input("class", (None,), "int32")
        return Head({"probabilities": ops.softmax(logits)}, [truth], losses.cross_entropy(logits, truth))

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> list[Array]:
        return [np.array([each.label for each in examples], np.int32)]

    def merit(self, result: Round) -> tuple[float, ...]:
        # On a few images, accuracy is too coarse to choose by.
        return (-result.validation_loss,)
