"""Trains the models that geoinfer runs."""

from geoinfer_training.aerial.api import pretrain
from geoinfer_training.training import train

__all__ = ["pretrain", "train"]
