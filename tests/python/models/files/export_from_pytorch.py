"""Writes the two .onnx files beside it. It needs torch and onnxscript; the files are from PyTorch 2.13."""

from pathlib import Path

import onnx
import torch
from torch import nn


class Listener(nn.Module):
    """A convolution, norms, recurrent layers and attention, on [batch, length, 3]."""

    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(3, 4, 3, padding=1), nn.BatchNorm1d(4), nn.GELU())
        self.lstm = nn.LSTM(4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(4, 4, batch_first=True)
        self.norm = nn.LayerNorm(4)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        x = self.norm(self.front(x.transpose(1, 2)).transpose(1, 2))
        x = x + self.attention(x, x, x, need_weights=False)[0]
        return self.head(self.lstm(x)[0][:, -1] + self.gru(x)[1][0]).softmax(-1), x


class Scripted(nn.Module):
    """Images, and then a loop with a branch, on [batch, 2, height, width]."""

    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, groups=2),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ConvTranspose2d(4, 2, 2, stride=2),
            nn.Upsample(scale_factor=2.0),
        )

    def forward(self, x):
        x = self.front(x).mean(3)
        total = x[:, :, 0]
        steps = []
        for row in range(x.size(2)):
            total = total.tanh() + x[:, :, row] if row < 2 else total * 0.5
            steps.append(total)
        return torch.stack(steps, 1)


def export(model, example, name, **options):
    path = Path(__file__).with_name(name)
    torch.onnx.export(model, (example,), path, input_names=["x"], external_data=False, **options)
    exported = onnx.load(path)  # Its notes on where each node came from are most of its size.
    graph = exported.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]:
        part.ClearField("metadata_props")
    onnx.save(exported, path)


if __name__ == "__main__":
    torch.manual_seed(0)
    dynamic = torch.export.Dim.DYNAMIC
    export(Listener().eval(), torch.randn(2, 5, 3), "pytorch.onnx", dynamic_shapes=[{0: dynamic, 1: dynamic}])
    export(
        torch.jit.script(Scripted().eval()),
        torch.randn(2, 2, 3, 4),
        "torchscript.onnx",
        dynamo=False,
        dynamic_axes={"x": {0: "batch", 2: "height", 3: "width"}},
    )
