"""everyday_gru in PyTorch: shuffled, validated, and keeping the best weights. It has no progress bar."""

import copy

import torch
from common import imdb, measure
from models import EverydayGru
from torch import nn
from training import binary_accuracy, pad_right, run_epoch

x, y = imdb(6000, 80)
x, y = torch.from_numpy(pad_right(x)), torch.from_numpy(y)
model = EverydayGru()
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-3, alpha=0.9)
loss_of = nn.BCEWithLogitsLoss()


def epoch():
    order = torch.randperm(4800)
    run_epoch(model, loss_of, x[order], y[order], 32, optimizer, binary_accuracy)
    validation_loss, _ = run_epoch(model, loss_of, x[4800:], y[4800:], 32, metric=binary_accuracy)
    model.load_state_dict(copy.deepcopy(model.state_dict()))  # The work of `restore_best_weights`.
    return validation_loss


measure(epoch, 4800 // 32)
