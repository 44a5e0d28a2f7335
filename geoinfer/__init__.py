"""Land-cover maps from satellite scenes. Each verb loads on first use, so importing is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from geoinfer.errors import GeoinferError as GeoinferError
from geoinfer.version import __version__ as __version__

if TYPE_CHECKING:
    from geoinfer.api import classify as classify
    from geoinfer.api import open_scene as open_scene
    from geoinfer.api import write_map as write_map
    from geoinfer.quality.evaluation import evaluate as evaluate

_VERBS = {
    "classify": "geoinfer.api",
    "evaluate": "geoinfer.quality.evaluation",
    "open_scene": "geoinfer.api",
    "write_map": "geoinfer.api",
}


def __getattr__(name: str) -> object:
    if name not in _VERBS:
        raise AttributeError(f"module 'geoinfer' has no attribute {name!r}")
    return getattr(import_module(_VERBS[name]), name)
