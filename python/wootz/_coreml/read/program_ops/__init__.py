"""The ops of an ML Program, but for constants and control flow."""

from wootz._coreml.read.program_ops import elementwise, images, layout, lists, reductions, sequences

OPS = elementwise.OPS | reductions.OPS | images.OPS | layout.OPS | lists.OPS | sequences.OPS
