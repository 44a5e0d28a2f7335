"""Land-cover maps from satellite scenes. Each verb loads on first use, so importing is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from geoinfer.errors import GeoinferError as GeoinferError
from geoinfer.version import __version__ as __version__

if TYPE_CHECKING:
    from geoinfer.api import classify as classify
    from geoinfer.api import open_scene as open_scene
    from geoinfer.api import write_map as write_map
    from geoinfer.batches.verb import batch as batch
    from geoinfer.quality.accuracy.assessment import assess as assess
    from geoinfer.quality.accuracy.sample_file import sample as sample
    from geoinfer.quality.api import degrade as degrade
    from geoinfer.quality.api import robustness as robustness
    from geoinfer.quality.evaluation import evaluate as evaluate

_VERBS = {
    "batch": "geoinfer.batches.verb",
    "classify": "geoinfer.api",
    "evaluate": "geoinfer.quality.evaluation",
    "export": "geoinfer_export.verb",
    "open_scene": "geoinfer.api",
    "assess": "geoinfer.quality.accuracy.assessment",
    "sample": "geoinfer.quality.accuracy.sample_file",
    "degrade": "geoinfer.quality.api",
    "robustness": "geoinfer.quality.api",
    "write_map": "geoinfer.api",
}


def __getattr__(name: str) -> object:
    if name not in _VERBS:
        raise AttributeError(f"module 'geoinfer' has no attribute {name!r}")
    return getattr(import_module(_VERBS[name]), name)
