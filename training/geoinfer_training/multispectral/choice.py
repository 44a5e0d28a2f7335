"""The multispectral trainers, and the recipe that serves a request which names none."""

from pathlib import Path

from geoinfer_training.run import read_record

TRAINERS = {
    "window": "geoinfer_training.multispectral.window.trainer",
    "dense": "geoinfer_training.multispectral.dense.trainer",
}


def default_recipe(has_labels: bool, init: str | None) -> str:
    """Fine-tuning the dense model, unless the user brings only chips or starts from a window classifier."""
    if init is None:
        return "finetune" if has_labels else "window"
    is_run = init != "sentinel2" and Path(init).is_dir()
    if is_run and read_record(Path(init))["request"]["recipe"].get("trainer") == "window":
        return "window"
    return "finetune"
