"""The workloads' models in PyTorch. Images are [batch, channels, height, width]."""

import torch
from torch import nn


def last_live_output(outputs, ids):
    """What a masked Keras layer returns: each row's output at its last word, or zeros if it has none.

    Unlike a packed sequence, this keeps PyTorch's fused kernels and accepts empty rows.
    """
    lengths = (ids != 0).sum(1)
    return outputs[torch.arange(len(ids), device=ids.device), lengths - 1] * (lengths > 0)[:, None]


class MaskedLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10001, 16)
        self.lstm = nn.LSTM(16, 16, batch_first=True)
        self.score = nn.Linear(16, 1)

    def forward(self, ids):
        outputs, _ = self.lstm(self.embedding(ids))
        return self.score(last_live_output(outputs, ids))[:, 0]


class EverydayGru(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10000, 32)
        self.dropout = nn.Dropout1d(0.2)  # One mask for all time steps, as in Keras's GRU.
        self.gru = nn.GRU(32, 32, batch_first=True)
        self.score = nn.Linear(32, 1)

    def forward(self, ids):
        outputs, _ = self.gru(self.dropout(self.embedding(ids).mT).mT)
        return self.score(last_live_output(outputs, ids))[:, 0]


class LongSimpleRnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10000, 10)
        self.rnn = nn.RNN(10, 32, batch_first=True)
        self.score = nn.Linear(32, 1)

    def forward(self, ids):
        _, state = self.rnn(self.embedding(ids))
        return self.score(state[0])[:, 0]


class PriceLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 50, num_layers=2, dropout=0.2, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(50, 1))

    def forward(self, prices):
        _, (states, _) = self.lstm(prices)
        return self.head(states[-1])


class Poet(nn.Module):
    """The model of poetry_bilstm and poetry_generate."""

    def __init__(self, words):
        super().__init__()
        self.embedding = nn.Embedding(words, 100)
        self.lstm = nn.LSTM(100, 150, bidirectional=True, batch_first=True)
        self.logits = nn.Linear(300, words)

    def forward(self, ids):
        _, (states, _) = self.lstm(self.embedding(ids))
        return self.logits(torch.cat(states.unbind(), dim=1))


def mnist_cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.5), nn.Linear(1600, 10)),
    )


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def mobilenet():
    """MobileNetV2, for two classes."""

    def normed(inputs, outputs, taps=1, stride=1, groups=1):
        convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=False)
        return convolution, nn.BatchNorm2d(outputs, eps=1e-3, momentum=1e-3)

    def block(inputs, outputs, stride, expansion):
        wide = inputs * expansion
        widen = (*normed(inputs, wide), nn.ReLU6()) if expansion > 1 else ()
        kind = Residual if inputs == outputs else nn.Sequential
        return kind(*widen, *normed(wide, wide, 3, stride, wide), nn.ReLU6(), *normed(wide, outputs))

    layers = [*normed(3, 32, 3, 2), nn.ReLU6(), block(32, 16, 1, 1)]
    inputs = 16
    for outputs, repeats, stride in (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        layers.append(block(inputs, outputs, stride, 6))
        layers.extend(block(outputs, outputs, 1, 6) for _ in range(repeats - 1))
        inputs = outputs
    head = nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 2)
    return nn.Sequential(*layers, *normed(320, 1280), *head)


class SelfAttention(nn.MultiheadAttention):
    def forward(self, x):
        return super().forward(x, x, x, need_weights=False)[0]


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(nn.Embedding(10000, 64))
        for _ in range(2):
            self.blocks.append(Residual(SelfAttention(64, 4, batch_first=True), nn.Dropout(0.1)))
            self.blocks.append(nn.LayerNorm(64, eps=1e-3))
            self.blocks.append(Residual(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)))
            self.blocks.append(nn.LayerNorm(64, eps=1e-3))
        self.score = nn.Linear(64, 1)

    def forward(self, ids):
        return self.score(self.blocks(ids).mean(1))[:, 0]


def gan_block(convolution, inputs, outputs):
    return nn.Sequential(
        convolution(inputs, outputs, 4, 2, 1, bias=False),
        nn.GroupNorm(outputs, outputs, eps=1e-3),
        nn.LeakyReLU(0.2),
    )


class Generator(nn.Module):
    """The U-Net of facades_gan."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(
            gan_block(nn.Conv2d, *c) for c in ((3, 32), (32, 64), (64, 128), (128, 256))
        )
        self.up = nn.ModuleList(gan_block(nn.ConvTranspose2d, *c) for c in ((256, 128), (256, 64), (128, 32)))
        self.paint = nn.ConvTranspose2d(64, 3, 4, 2, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            x = block(x)
            skips.append(x)
        for block, skip in zip(self.up, skips[-2::-1]):
            x = torch.cat([block(x), skip], dim=1)
        return self.paint(x).tanh()


def critic():
    blocks = (gan_block(nn.Conv2d, *channels) for channels in ((3, 32), (32, 64), (64, 128)))
    return nn.Sequential(*blocks, nn.Conv2d(128, 1, 4, padding=1))
