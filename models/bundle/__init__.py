"""A trained model as a file: the signed archive, its card, and ONNX."""
