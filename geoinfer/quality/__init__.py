"""How far a model or a map can be trusted."""
