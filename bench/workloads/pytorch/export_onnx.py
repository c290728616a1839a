"""Writes one of bench/inference.py's models, with random weights: export_onnx.py NAME FILE."""

import sys

import torch
from torch import nn


class Recurrent(nn.Module):
    def __init__(self, front, layers, head):
        super().__init__()
        self.front, self.layers, self.head = front, layers, head

    def forward(self, x):
        return self.head(self.layers(self.front(x))[0][:, -1])


name, path = sys.argv[1:]
torch.manual_seed(0)
x = torch.ones(1, 128, dtype=torch.int64)
if name == "price_lstm":
    x = torch.ones(1, 60, 1)
    model = Recurrent(nn.Identity(), nn.LSTM(1, 50, 2, batch_first=True), nn.Linear(50, 1))
elif name == "text_gru":
    model = Recurrent(nn.Embedding(5000, 64), nn.GRU(64, 64, batch_first=True), nn.Linear(64, 2))
elif name == "text_bilstm":
    layers = nn.LSTM(100, 150, batch_first=True, bidirectional=True)
    model = Recurrent(nn.Embedding(5000, 100), layers, nn.Linear(300, 5000))
else:
    import torchvision

    x = torch.ones(2, 3, 224, 224)
    model = getattr(torchvision.models, name)()

if isinstance(model, Recurrent):
    # The older exporter leaves the length open too.
    axes = {"x": {0: "batch", 1: "steps"}}
    torch.onnx.export(model.eval(), (x,), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
else:
    torch.onnx.export(model.eval(), (x,), path, dynamic_shapes=({0: "batch"},), external_data=False)
