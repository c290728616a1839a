"""Translates a Core ML model to an ONNX file, which the native library reads."""
