"""Turns trained networks into model files."""
