"""A user's own ONNX network and a small card become a graph that the engine can run."""
