"""The models of a run. A frozen backbone is a model apart, so that it runs as fast as any that only predicts,
and stays out of the checkpoints."""

from typing import NamedTuple

from wootz._graph import Graph, Value
from wootz._images.backbones import Backbone
from wootz._images.description import Description
from wootz._images.recipe import Method, Recipe
from wootz._model import Model, as_list
from wootz._optimizer import Optimizer


class Network(NamedTuple):
    extractor: Model | None
    """From pixels to features."""
    trainee: Model
    """From those features, or else from pixels."""

    def joined(self, description: Description, device: str) -> Model:
        image = _image(Graph(), description)
        features = self.extractor(image, name="backbone") if self.extractor else image
        outputs = self.trainee(*as_list(features))
        names = [info.name for info in self.trainee.outputs]
        model = Model(image, dict(zip(names, as_list(outputs), strict=True)), device)
        description.store_in(model)
        return model


def build(recipe: Recipe, backbone: Backbone, method: Method, steps: int, seed: int, device: str) -> Network:
    graph, extractor = Graph(seed), None
    image = _image(graph, recipe.description)
    inputs, features = [image], recipe.features(backbone(image))
    if method is Method.FROZEN:
        extractor = Model(image, features, device)
        graph = Graph(seed)
        inputs = features = [graph.input(f"features{index}", x.shape) for index, x in enumerate(features)]

    head = recipe.head(graph, features)
    trainee = Model(inputs, head.outputs, device)
    backbone.fill(extractor or trainee)
    warmup = steps // 20
    optimizer = Optimizer(
        "adamw",
        recipe.learning_rate,
        epsilon=1e-8,
        weight_decay=0.01,
        clip_norm=10,
        warmup_steps=warmup,
        schedule="cosine",
        decay_steps=steps - warmup,
        decay_factor=0.01,
    )
    trainee.compile([*inputs, *head.targets], head.loss, optimizer)
    return Network(extractor, trainee)


def _image(graph: Graph, description: Description) -> Value:
    return graph.input("image", (None, description.height, description.width, description.channels))
