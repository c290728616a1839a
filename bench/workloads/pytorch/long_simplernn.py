"""long_simplernn in PyTorch."""

import torch
from common import imdb
from models import LongSimpleRnn
from torch import nn
from training import binary_accuracy, measure_training

x, y = imdb(5120, 500)
model = LongSimpleRnn()
optimizer = torch.optim.Adam(model.parameters(), fused=True)
measure_training(model, optimizer, nn.BCEWithLogitsLoss(), x, y, 128, binary_accuracy)
