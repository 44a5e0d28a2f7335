"""What `geoinfer train aerial` runs."""

TRAINERS = {"aerial": "geoinfer_training.aerial.trainer"}


def default_recipe(has_labels: bool, init: str | None) -> str:
    return "aerial-scene" if has_labels else "aerial-chips"
