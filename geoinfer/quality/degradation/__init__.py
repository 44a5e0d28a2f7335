"""Damaging a scene on purpose, in the ways that real sensors and pipelines do."""
