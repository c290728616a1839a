"""The parts of the hooks that know TensorFlow, but not Keras."""
