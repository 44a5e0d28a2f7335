"""Checks on a file, and on those beside it that GDAL would open by itself."""

import re
from pathlib import Path

from rasterio.crs import CRS
from rasterio.errors import CRSError

from geoinfer.errors import SceneError
from geoinfer.scenes import limits
from geoinfer.scenes.pixels.location import LOCAL_DRIVERS, Location
from geoinfer.text import decode_text

JP2_SIGNATURES = (b"\0\0\0\x0cjP  ",)
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def locate_file(path: Path, drivers: tuple[str, ...] = LOCAL_DRIVERS) -> Location:
    location = Location.of_file(path, drivers)
    if not path.is_file():
        raise SceneError(f"{path} is not a regular file. Save the scene to a file first.")
    if not first_bytes(path):
        raise SceneError(f"{path} is empty (0 bytes). Copy or download it again.")
    for sidecar in raster_sidecars(path):
        if not first_bytes(sidecar).startswith(TIFF_SIGNATURES):
            raise SceneError(
                f"{sidecar} should be a TIFF that belongs to {path.name}, but is not. Remove it."
            )
    notes = Path(f"{path}.aux.xml")
    if notes.is_file() and re.search(b"OVERVIEW_FILE", limits.read_metadata(notes), re.IGNORECASE):
        raise SceneError(f"{notes} sends readers of {path.name} to another file for overviews. Remove it.")
    return location


def raster_sidecars(path: Path) -> list[Path]:
    """Masks and overviews, which GDAL opens with any of its drivers, those that fetch from servers too."""
    beside = (Path(f"{path}{suffix}") for suffix in (".msk", ".MSK", ".ovr", ".OVR"))
    return [file for sidecar in beside if sidecar.is_file() for file in (sidecar, *raster_sidecars(sidecar))]


def find_beside(path: Path, suffix: str) -> Path | None:
    """The file whose name is `path` followed by `suffix`, in either case."""
    return next(filter(Path.is_file, (Path(f"{path}{end}") for end in (suffix, suffix.upper()))), None)


def read_projection(path: Path) -> CRS:
    """GDAL reads a world file, but not the .prj that goes with it."""
    try:
        return CRS.from_wkt(decode_text(limits.read_metadata(path)).strip())
    except CRSError as error:
        raise SceneError(
            f"{path} is not a coordinate system in WKT. Save it again, or remove it and give --pixel-size."
        ) from error


def first_bytes(path: Path) -> bytes:
    """As much as GDAL looks at to tell a file's format."""
    with path.open("rb") as stream:
        return stream.read(1024)
