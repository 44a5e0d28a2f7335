"""The errors users see. Each message names the file, the cause and the remedy."""


class GeoinferError(Exception):
    """Base of every error that is about the input or the surroundings, not a bug."""


class SceneError(GeoinferError):
    """A scene cannot be read or understood."""


class ModelError(GeoinferError):
    """A model cannot be loaded, or does not fit the scene."""


class OutputError(GeoinferError):
    """A result cannot be stored."""


class LabelError(GeoinferError):
    """Labels, or a set of labelled chips, cannot be read or understood."""


class OutsideArea(SceneError):
    """A scene has no part in the area that was asked for."""


class ClusterError(GeoinferError):
    """A Dask cluster cannot map a scene."""


class ClusterLost(ClusterError):
    """A Dask cluster cannot map any scene."""


class DeviceError(ModelError):
    """A model cannot run on a GPU."""
