"""The ONNX ops that the native library writes, but for control flow and recurrent ones, in Core ML's."""

from wootz._coreml.write.rules import elementwise, images, layout, reductions

RULES = elementwise.RULES | reductions.RULES | images.RULES | layout.RULES
