"""What executes a model's graph."""
