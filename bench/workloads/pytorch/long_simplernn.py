"""long_simplernn in PyTorch."""

import torch
from common import imdb
from torch import nn
from training import binary_accuracy, measure_training


class Sentiment(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10000, 10)
        self.rnn = nn.RNN(10, 32, batch_first=True)
        self.score = nn.Linear(32, 1)

    def forward(self, ids):
        _, state = self.rnn(self.embedding(ids))
        return self.score(state[0])[:, 0]


x, y = imdb(5120, 500)
model = Sentiment()
optimizer = torch.optim.Adam(model.parameters(), fused=True)
measure_training(model, optimizer, nn.BCEWithLogitsLoss(), x, y, 128, binary_accuracy)
