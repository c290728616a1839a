"""A neural network: its inputs, its layers in order, and its outputs.

Under the legacy mapping every blob is [sequence, batch, channels, height, width]. Most networks have no use
for the sequence, and their blobs go without that axis here. The caller's arrays have the batch first.
"""

import numpy as np

from wootz._coreml.package import Message
from wootz._coreml.read import features, operations
from wootz._coreml.read.features import Results, Supply, blaming, choice
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.layers import LAYERS, RECURRENT
from wootz._coreml.refusals import DamagedError, Lacks


def is_legacy(network: Message) -> bool:
    return choice(network, "arrayInputShapeMapping") == "RANK5_ARRAY_MAPPING"


def translate(graph: Graph, network: Message, description: Message, supply: Supply, lacks: Lacks) -> Results:
    _list_missing(network, lacks)
    translation = _Translation(graph, network)
    for feature in description.input:
        graph.layer = feature.name
        with blaming(f"the input '{feature.name}'"):
            translation.take(feature, supply)
    for layer in network.layers:
        graph.layer, kind = layer.name, layer.WhichOneof("layer")
        with blaming(f"the layer '{layer.name}' ({kind})"):
            translation.apply(layer, kind, lacks)
    lacks.check()
    with blaming("the outputs"):
        return translation.results(description)


def _list_missing(network: Message, lacks: Lacks) -> None:
    for layer in network.layers:
        kind = layer.WhichOneof("layer")
        if kind == "custom":
            lacks.add(f"the custom layer {layer.custom.className}", layer.name)
        elif kind not in LAYERS:
            lacks.add(kind or "a layer that coremltools does not know", layer.name)
        for inner in (layer.branch.ifBranch, layer.branch.elseBranch, layer.loop.bodyNetwork):
            if inner.layers:
                _list_missing(inner, lacks)


def _uses_sequence(layer: Message) -> bool:
    return (
        layer.WhichOneof("layer") in (*RECURRENT, "sequenceRepeat")
        or layer.concat.sequenceConcat
        or list(layer.permute.axis[:1]) not in ([], [0])
        or list(layer.reshape.targetShape[:-3]) not in ([], [1])
    )


class _Translation:
    def __init__(self, graph: Graph, network: Message) -> None:
        self._graph = graph
        self._network = network
        self._is_legacy = is_legacy(network)
        self._has_sequence = any(map(_uses_sequence, network.layers))
        self._blobs: dict[str, Value] = {}
        self._untranslated: set[str] = set()
        self._omitted: set[str] = set()
        self._batch: Value | None = None  # A blob that has it.
        self._states: set[str] = set()
        data: set[str] = set()
        for layer in network.layers:
            count = 1 if layer.WhichOneof("layer") in RECURRENT else len(layer.input)
            data.update(layer.input[:count])
            self._states.update(layer.input[count:])
        self._states -= data

    # ---- Inputs

    def take(self, feature: Message, supply: Supply) -> None:
        if feature.name in self._states and feature.type.isOptional:
            self._omitted.add(feature.name)
            return
        is_image = features.kind(feature) == "image"
        blob = self._take_image(feature, supply) if is_image else self._take_array(feature, supply)
        self._blobs[feature.name] = blob
        self._batch = self._batch or blob

    def _take_array(self, feature: Message, supply: Supply) -> Value:
        graph, shape, dtype = self._graph, features.array_shape(feature), features.element_type(feature)
        if not self._is_legacy:
            return graph.cast(supply(feature.name, dtype, shape), np.float32)
        if len(shape) not in (1, 3):
            raise DamagedError(f"its shape is {list(shape)}, but the legacy mapping takes 1 axis or 3")
        has_steps = self._has_sequence and len(shape) == 1 and feature.name not in self._states
        x = graph.cast(supply(feature.name, dtype, (*[None] * (1 + has_steps), *shape)), np.float32)
        if has_steps:
            x = operations.move_axis(graph, x, 1, 0)
        elif self._has_sequence:
            x = graph("Unsqueeze", x, [0])
        return graph("Unsqueeze", x, [-2, -1]) if len(shape) == 1 else x

    def _take_image(self, feature: Message, supply: Supply) -> Value:
        graph, shape = self._graph, features.image_shape(feature)
        pixels = supply(feature.name, np.float32, (None if self._is_legacy else 1, *shape))
        x = features.from_pixels(graph, feature, pixels)
        colours = {"RGB": ("red", "green", "blue"), "BGR": ("blue", "green", "red")}
        for step in self._network.preprocessing:
            # The first converters left the name out.
            if step.featureName not in (feature.name, ""):
                continue
            if step.HasField("meanImage"):
                mean = np.array(step.meanImage.meanImage, np.float32)
                x = graph("Sub", x, mean.reshape([size or -1 for size in x.shape[1:]]))
            elif step.HasField("scaler"):
                names = colours.get(choice(feature.type.imageType, "colorSpace"), ("gray",))
                bias = np.array([getattr(step.scaler, f"{name}Bias") for name in names], np.float32)
                x = operations.affine(graph, x, step.scaler.channelScale or 1, 0)
                x = operations.add_bias(graph, x, bias.reshape(-1, 1, 1) if bias.any() else None)
        if self._is_legacy:
            return graph("Unsqueeze", x, [0]) if self._has_sequence else x
        # Both of the first two axes are 1. The batch, which may be opened later, stays the first.
        has_five_axes = choice(self._network, "imageInputShapeMapping") == "RANK5_IMAGE_MAPPING"
        return graph("Unsqueeze", x, [1]) if has_five_axes else x

    # ---- Layers

    def apply(self, layer: Message, kind: str, lacks: Lacks) -> None:
        self._untranslated.update(layer.output)
        if kind not in LAYERS or self._untranslated.intersection(layer.input) - set(layer.output):
            return
        inputs = [None if name in self._omitted else self._blob(name) for name in layer.input]
        with lacks.noting(kind, layer.name):
            made = LAYERS[kind](self._graph, getattr(layer, kind), *inputs)
            results = made if isinstance(made, list) else [made]
            if len(layer.output) > len(results):
                raise DamagedError(f"it names {len(layer.output)} outputs, but has {len(results)}")
            if kind == "loadConstant" and self._is_legacy:
                results = [self._for_each_sample(results[0])]
            for name, result in zip(layer.output, results, strict=False):
                blob = self._graph.cast(result, np.float32)
                self._blobs[name] = blob if blob.rank else self._graph("Unsqueeze", blob, [0])
            self._untranslated.difference_update(layer.output)

    def _blob(self, name: str) -> Value:
        if name not in self._blobs:
            raise DamagedError(f"nothing gives the blob '{name}'")
        return self._blobs[name]

    def _for_each_sample(self, constant: Value) -> Value:
        if self._batch is None:
            return constant
        graph = self._graph
        sizes = [*[1] * self._has_sequence, graph.size(self._batch, -4), *graph.sizes(constant)[2:]]
        return graph.fill(sizes, graph.constant(constant.array()[0, 0]))

    # ---- Outputs

    def results(self, description: Message) -> Results:
        graph, network = self._graph, self._network
        results, made_by_classifier = Results({}), []
        if hasattr(network, "stringClassLabels"):
            results.labels = list(network.stringClassLabels.vector or network.int64ClassLabels.vector)
            name = description.predictedProbabilitiesName
            made_by_classifier = [name, description.predictedFeatureName]
            source = network.labelProbabilityLayerName or network.layers[-1].output[0]
            scores = self._batch_first(self._blob(source))
            results.outputs[name or source] = features.class_scores(graph, scores, len(results.labels))
        for feature in description.output:
            if feature.name not in made_by_classifier:
                results.outputs[feature.name] = self._give(feature)
        return results

    def _give(self, feature: Message) -> Value:
        graph, x = self._graph, self._batch_first(self._blob(feature.name))
        if features.kind(feature) == "image":
            return features.to_pixels(graph, feature, x)
        if self._is_legacy and x.shape[-2:] == (1, 1) and len(feature.type.multiArrayType.shape) != 3:
            x = graph("Squeeze", x, [-2, -1])
        return graph.cast(x, features.element_type(feature))

    def _batch_first(self, blob: Value) -> Value:
        if not (self._is_legacy and self._has_sequence):
            return blob
        if blob.shape[0] == 1:
            return self._graph("Squeeze", blob, [0])
        return operations.move_axis(self._graph, blob, 0, 1)
