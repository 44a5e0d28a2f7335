"""The hyperspectral trainer, and the recipe that serves a request which names none."""

TRAINERS = {"graph": "geoinfer_training.hyperspectral.trainer"}


def default_recipe(has_labels: bool, init: str | None) -> str:
    return "hyperspectral"
