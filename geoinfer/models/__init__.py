"""Model files: the card, loading, and the choice of a shipped model."""
