"""Writing files so that they appear whole and replace nothing unasked."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rasterio._err import CPLE_BaseError  # raised by rasterio.shutil.copy, and exported nowhere else
from rasterio.errors import RasterioError

from geoinfer.errors import OutputError


def check_target(path: Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse a path that is taken, before any work is done for it."""
    with writing(path):
        if not path.exists():
            return
        if path.is_dir():
            raise OutputError(f"{path} is a folder. Give the name of a file.")
        if any(os.path.exists(source) and path.samefile(source) for source in inputs):  # noqa: PTH110
            raise OutputError(f"{path} is one of the inputs. Choose another name for the output.")
        if not overwrite:
            raise OutputError(f"{path} already exists. Choose another name, or pass --overwrite.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Word the system's and GDAL's failures to write `path`."""
    try:
        yield
    except (OSError, UnicodeError, RasterioError, CPLE_BaseError) as error:
        cause = getattr(error, "strerror", None) or error.__cause__ or error
        raise OutputError(
            f"Cannot write {path}: {cause}. Check that its folder is writable and has free space."
        ) from error


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write to; on success, move it and any files written beside it into place."""
    check_target(path, overwrite)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".geoinfer-") as folder:
            yield Path(folder, path.name)
            publish(Path(folder), path, overwrite)


def publish(folder: Path, path: Path, overwrite: bool) -> None:
    """Move the files of `folder` beside `path`. `path` itself goes last, so it vouches for the rest."""
    files = sorted(folder.iterdir(), key=lambda file: file.name == path.name)
    for file in files:
        check_target(path.with_name(file.name), overwrite)
    for file in files:
        file.replace(path.with_name(file.name))
