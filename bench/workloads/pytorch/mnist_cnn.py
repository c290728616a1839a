"""mnist_cnn in PyTorch."""

import torch
from common import mnist
from models import mnist_cnn
from torch import nn
from training import measure_training

x, y = mnist(7680)
# With the channels last, as in Keras, PyTorch's convolutions and pooling are at their fastest on a CPU.
model = mnist_cnn().to(memory_format=torch.channels_last)
optimizer = torch.optim.Adam(model.parameters(), fused=True)
measure_training(model, optimizer, nn.CrossEntropyLoss(), x.transpose(0, 3, 1, 2), y.astype("int64"), 128)
