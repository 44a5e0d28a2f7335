"""Writing one uint8 band as a Cloud Optimized GeoTIFF, in flat memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from geoinfer.grid import Box, Grid
from geoinfer.maps.proof import Proof
from geoinfer.models.card import MapClass
from geoinfer.raster_files import create_geotiff

BLOCK = 512
GDAL_CACHE_BYTES = 64 * 2**20
# Whatever the user's environment says, so that the size of the plain file is known.
PLAIN_OVERVIEWS = {"COMPRESS_OVERVIEW": "NONE", "GDAL_TIFF_OVR_BLOCKSIZE": BLOCK, "TIFF_USE_OVR": "NO"}


@contextmanager
def cog_writer(
    path: Path,
    grid: Grid,
    band_name: str,
    tags: dict[str, str],
    legend: Sequence[MapClass] = (),
    threads: int = 1,
    nodata: int = 0,
) -> Iterator[Callable[[Box, np.ndarray], None]]:
    """Yield `write(box, pixels)`. A COG cannot be written piece by piece, so a plain TIFF comes first."""
    plain, proof = path.with_suffix(".plain"), Proof()
    with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
        with create_geotiff(
            plain,
            height=grid.height,
            width=grid.width,
            count=1,
            dtype="uint8",
            nodata=nodata,
            crs=grid.crs,
            transform=None if grid.transform.is_identity else grid.transform,
            tiled=True,
            blockxsize=BLOCK,
            blockysize=BLOCK,
            bigtiff="yes",
        ) as raster:
            raster.update_tags(**tags)
            raster.set_band_description(1, band_name)
            if legend:
                raster.write_colormap(
                    1, {nodata: (0, 0, 0, 0)} | {entry.code: (*entry.rgb, 255) for entry in legend}
                )

            def write(box: Box, pixels: np.ndarray) -> None:
                raster.write(pixels, 1, window=box.window)
                proof.note(box, pixels)

            yield write
            # Nearest neighbour cannot invent a class. Built here, overviews take half the COG driver's time.
            levels = ((max(grid.shape) - 1) // BLOCK).bit_length()
            with rasterio.Env(**PLAIN_OVERVIEWS):
                raster.build_overviews([2**level for level in range(1, levels + 1)], Resampling.nearest)
        proof.check_plain(plain, levels)
        rasterio.shutil.copy(
            plain,
            path,
            driver="COG",
            blocksize=BLOCK,
            compress="deflate",
            level=3,
            bigtiff="if_safer",
            num_threads=threads,
        )
        plain.unlink()
        proof.check(path)
