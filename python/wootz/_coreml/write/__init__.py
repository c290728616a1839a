"""Translates the ONNX file that the native library writes to an ML Program."""
