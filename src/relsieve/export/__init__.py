"""Save a model with its encoder as an ONNX graph, in single precision or int8."""
