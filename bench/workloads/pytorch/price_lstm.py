"""price_lstm in PyTorch."""

import torch
from common import price_windows
from torch import nn
from training import measure_training


class Forecast(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 50, num_layers=2, dropout=0.2, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(50, 1))

    def forward(self, prices):
        _, (states, _) = self.lstm(prices)
        return self.head(states[-1])


x, y = price_windows(3200, 60)
model = Forecast()
measure_training(model, torch.optim.Adam(model.parameters(), fused=True), nn.MSELoss(), x, y, 32)
