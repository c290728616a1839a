"""everyday_gru in PyTorch: shuffled, validated, and keeping the best weights. It has no progress bar."""

import copy

import torch
from common import imdb, measure
from torch import nn
from training import binary_accuracy, last_live_output, pad_right, run_epoch


class Sentiment(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10000, 32)
        self.dropout = nn.Dropout1d(0.2)  # One mask for all time steps, as in Keras's GRU.
        self.gru = nn.GRU(32, 32, batch_first=True)
        self.score = nn.Linear(32, 1)

    def forward(self, ids):
        outputs, _ = self.gru(self.dropout(self.embedding(ids).mT).mT)
        return self.score(last_live_output(outputs, ids))[:, 0]


x, y = imdb(6000, 80)
x, y = torch.from_numpy(pad_right(x)), torch.from_numpy(y)
model = Sentiment()
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-3, alpha=0.9)
loss_of = nn.BCEWithLogitsLoss()


def epoch():
    order = torch.randperm(4800)
    run_epoch(model, loss_of, x[order], y[order], 32, optimizer, binary_accuracy)
    validation_loss, _ = run_epoch(model, loss_of, x[4800:], y[4800:], 32, metric=binary_accuracy)
    model.load_state_dict(copy.deepcopy(model.state_dict()))  # The work of `restore_best_weights`.
    return validation_loss


measure(epoch, 4800 // 32)
