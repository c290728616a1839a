"""masked_lstm in PyTorch."""

import torch
from common import imdb
from torch import nn
from training import binary_accuracy, last_live_output, measure_training, pad_right


class Sentiment(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10001, 16)
        self.lstm = nn.LSTM(16, 16, batch_first=True)
        self.score = nn.Linear(16, 1)

    def forward(self, ids):
        outputs, _ = self.lstm(self.embedding(ids))
        return self.score(last_live_output(outputs, ids))[:, 0]


x, y = imdb(12000, 25, first_sentence=True)
model = Sentiment()
optimizer = torch.optim.Adam(model.parameters(), fused=True)
measure_training(model, optimizer, nn.BCEWithLogitsLoss(), pad_right(x), y, 32, binary_accuracy)
