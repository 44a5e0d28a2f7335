"""Stored values: getting them out of files quickly, whatever they mean."""
