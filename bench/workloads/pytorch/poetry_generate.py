"""poetry_generate in PyTorch."""

import numpy as np
import torch
from common import lyrics, measure, pad_left
from models import Poet

torch.manual_seed(1)
lines, size = lyrics()
model = Poet(size).eval()
WORDS = 40


@torch.inference_mode()
def verse():
    text, surprise = list(lines[0]), 0.0
    for _ in range(WORDS):
        odds = model(torch.from_numpy(pad_left([text], 15))).softmax(1)[0].numpy()
        text.append(int(np.argmax(odds)))
        surprise += np.log(odds.max() / odds.min())
    return surprise / WORDS


measure(verse, WORDS)
