"""Scenes as they are delivered: a reader per form yields layers, which get one meaning, decided once."""

from geoinfer.scenes.finding import find_scenes, is_scene
from geoinfer.scenes.opening import open_chips, open_scene
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.reading import Band, Decision
from geoinfer.scenes.scene import Pixels, Scene

__all__ = [
    "Band",
    "Decision",
    "Pixels",
    "ReadOptions",
    "Scene",
    "find_scenes",
    "is_scene",
    "open_chips",
    "open_scene",
]
