"""What to tell a user who lacks an optional package."""

from collections.abc import Iterator
from contextlib import contextmanager

from geoinfer.errors import GeoinferError

TRAIN_EXTRA = {"torch", "timm", "onnxscript", "safetensors", "cv2", "sklearn"}


@contextmanager
def naming_missing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in TRAIN_EXTRA:
            raise
        raise GeoinferError(
            f"This command needs {error.name}. In the geoinfer checkout, run: pip install '.[train]'"
        ) from error
