"""The model of poetry_bilstm and poetry_generate."""

import torch
from torch import nn


class Poet(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.embedding = nn.Embedding(words, 100)
        self.lstm = nn.LSTM(100, 150, bidirectional=True, batch_first=True)
        self.logits = nn.Linear(300, words)

    def forward(self, ids):
        _, (states, _) = self.lstm(self.embedding(ids))
        return self.logits(torch.cat(states.unbind(), dim=1))
