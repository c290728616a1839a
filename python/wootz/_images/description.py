"""What a trained model says of itself, in its metadata, so that any program can feed it and read it.

Its input `image` is float32 [batch, height, width, channels], upright, grey or RGB, from 0 to 255. A
classifier gives `probabilities`, [batch, classes]. A detector gives `scores`, [batch, cells, classes], and
`boxes`, [batch, cells, 4]: left, top, right and bottom, as fractions of the input's width and height.
"""

import json
from dataclasses import dataclass
from typing import get_args

from wootz._images.examples import Task
from wootz._model import Model

_FIT = "stretch"


@dataclass(frozen=True)
class Description:
    task: Task
    labels: list[str]
    width: int
    height: int
    channels: int

    def store_in(self, model: Model) -> None:
        preprocessing = {
            "width": self.width,
            "height": self.height,
            "color": "grey" if self.channels == 1 else "rgb",
            "fit": _FIT,
            "range": [0, 255],
        }
        model.set_metadata("task", self.task)
        model.set_metadata("labels", json.dumps(self.labels))
        model.set_metadata("preprocessing", json.dumps(preprocessing))


def has_description(model: Model) -> bool:
    return model.get_metadata("task") in get_args(Task) and model.get_metadata("preprocessing") is not None


def description_of(model: Model) -> Description:
    if not has_description(model):
        raise ValueError("the model does not say how it takes images: only those of `wootz train` do")
    task: Task = "classifier" if model.get_metadata("task") == "classifier" else "detector"
    try:
        labels = json.loads(model.get_metadata("labels") or "")
        fit = json.loads(model.get_metadata("preprocessing") or "")["fit"]
        (image,) = model.inputs
        _, height, width, channels = image.shape
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"the model's labels or preprocessing are damaged: {error}") from None
    if fit != _FIT or not (height and width and channels in (1, 3)):
        raise ValueError(f"the model takes images as {list(image.shape)}, by {fit!r}, which is not supported")
    classes = model.outputs[0].shape[-1]
    if not isinstance(labels, list) or [type(each) for each in labels] != [str] * (classes or len(labels)):
        raise ValueError(f"the model has {classes} classes, but its labels are not a list of so many names")
    return Description(task, labels, width, height, channels)
