"""How much of a model's work survives damage to its input."""
