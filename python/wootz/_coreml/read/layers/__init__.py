"""The layers of a neural network."""

from wootz._coreml.read.layers import any_rank, named_axes, sequences, windows

LAYERS = windows.LAYERS | named_axes.LAYERS | sequences.LAYERS | any_rank.LAYERS
RECURRENT = tuple(sequences.LAYERS)
