"""price_lstm in PyTorch."""

import torch
from common import price_windows
from models import PriceLstm
from torch import nn
from training import measure_training

x, y = price_windows(3200, 60)
model = PriceLstm()
measure_training(model, torch.optim.Adam(model.parameters(), fused=True), nn.MSELoss(), x, y, 32)
