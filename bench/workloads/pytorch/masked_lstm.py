"""masked_lstm in PyTorch."""

import torch
from common import imdb
from models import MaskedLstm
from torch import nn
from training import binary_accuracy, measure_training, pad_right

x, y = imdb(12000, 25, first_sentence=True)
model = MaskedLstm()
optimizer = torch.optim.Adam(model.parameters(), fused=True)
measure_training(model, optimizer, nn.BCEWithLogitsLoss(), pad_right(x), y, 32, binary_accuracy)
