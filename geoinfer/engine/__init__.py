"""From a scene and a model to class tiles."""
