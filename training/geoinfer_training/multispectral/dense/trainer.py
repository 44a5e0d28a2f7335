"""The dense trainer's two tasks."""

from typing import Any

from geoinfer_training.job import Job
from geoinfer_training.multispectral.dense.finetuning import finetune
from geoinfer_training.multispectral.dense.sentinel2 import build_sentinel2


def train(job: Job) -> dict[str, Any]:
    return build_sentinel2(job) if job.recipe.values.get("task") == "sentinel2" else finetune(job)
