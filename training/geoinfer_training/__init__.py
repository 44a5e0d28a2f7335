"""Trains the models that geoinfer runs."""
