"""poetry_bilstm in PyTorch, with class indices where Keras has one-hot rows."""

import torch
from common import next_word_pairs
from models import Poet
from torch import nn
from training import measure_training


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean()


x, y, size = next_word_pairs(3200)
model = Poet(size)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
measure_training(model, optimizer, nn.CrossEntropyLoss(), x, y.argmax(1), 32, accuracy)
