"""A large RGB scene, mirrored from the sample."""

from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.windows import Window
from virginia import BLOCK, DATA

SAMPLE = Path(__file__).resolve().parents[1] / "sample_scenes" / "aerial.jpg"


def orthophoto(side: int, pixel_size: float) -> Path:
    """The sample, mirrored out to a tiled, JPEG-compressed GeoTIFF, as orthophotos often come. Built once."""
    path = DATA / f"orthophoto_{side}_{pixel_size:g}m.tif"
    if path.exists():
        return path
    DATA.mkdir(parents=True, exist_ok=True)
    sample = np.moveaxis(np.asarray(Image.open(SAMPLE)), -1, 0)
    rows, columns = (np.pad(np.arange(have), (0, side), mode="symmetric")[:side] for have in sample.shape[1:])
    strips = sample.take(columns, axis=2)
    place = {"crs": "EPSG:32612", "transform": rasterio.Affine(pixel_size, 0, 5e5, 0, -pixel_size, 5e6)}
    layout = {
        "tiled": True,
        "blockxsize": BLOCK,
        "blockysize": BLOCK,
        "compress": "jpeg",
        "photometric": "ycbcr",
    }
    partial = path.with_suffix(".part")
    with rasterio.open(partial, "w", "GTiff", side, side, 3, dtype="uint8", **place, **layout) as raster:
        for top in range(0, side, BLOCK):
            strip = strips[:, rows[top : top + BLOCK]]
            raster.write(strip, window=Window(0, top, side, strip.shape[1]))
    return partial.rename(path)
