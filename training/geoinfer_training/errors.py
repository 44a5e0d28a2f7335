"""The errors of training. Each message names the file, the cause and the remedy."""

from geoinfer.errors import GeoinferError


class RecipeError(GeoinferError):
    """A recipe or a --set value cannot be used."""


class TrainingError(GeoinferError):
    """The data or the run folder cannot be used, or training went wrong."""
