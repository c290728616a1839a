"""The training loop and helpers that the PyTorch twins of the workloads share."""

import numpy as np
import torch
from common import measure

torch.manual_seed(1)
# TensorFlow does so too. Without it, the vanishing gradients of a long sequence are very slow.
torch.set_flush_denormal(True)


def pad_right(ids):
    """Moves the padding of each row from its start to its end."""
    order = np.argsort(ids == 0, axis=1, kind="stable")
    return np.take_along_axis(ids, order, axis=1)


def binary_accuracy(logits, labels):
    return ((logits > 0) == (labels > 0.5)).float().mean()


def run_epoch(model, loss_of, x, y, batch_size, optimizer=None, metric=None):
    """Trains if given an optimizer, and else evaluates. Returns the mean loss and the mean metric."""
    training = optimizer is not None
    model.train(training)
    loss_sum = metric_sum = 0.0
    with torch.set_grad_enabled(training):
        for inputs, targets in zip(x.split(batch_size), y.split(batch_size)):
            outputs = model(inputs)
            loss = loss_of(outputs, targets)
            if training:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            loss_sum += loss.item() * len(inputs)
            if metric:
                metric_sum += metric(outputs.detach(), targets).item() * len(inputs)
    return loss_sum / len(x), metric_sum / len(x)


def measure_training(model, optimizer, loss_of, x, y, batch_size, metric=None):
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    measure(
        lambda: run_epoch(model, loss_of, x, y, batch_size, optimizer, metric)[0], -(-len(x) // batch_size)
    )
