"""A recurrent cell of the user's own."""

import keras
from keras import ops


class GatedCell(keras.layers.Layer):
    """Passes its state through `depth` gated layers at each step."""

    def __init__(self, units, depth=1):
        super().__init__()
        self.state_size = units
        self.depth = depth

    def build(self, input_shape):
        self.kernel = self.add_weight(shape=(input_shape[-1], self.state_size))
        self.gates = [self.add_weight(shape=(self.state_size,) * 2) for _ in range(self.depth)]

    def call(self, x, states):
        h, news = states[0], ops.tanh(x @ self.kernel)
        for gate in self.gates:
            h = h + ops.sigmoid(h @ gate) * (news - h)
        return h, [h]
