"""Cut sentinel2.tif from the Virginia scene: python cut_sentinel2.py FOLDER_OF_BAND_FILES"""

import sys
from pathlib import Path

import numpy as np
import rasterio

from geoinfer.grid import Box
from geoinfer.scenes import open_scene
from geoinfer.scenes.sentinel2 import BANDS, QUANTIFICATION

CROP = Box(top=168, left=468, bottom=936, right=1428)


def main(folder: str) -> None:
    scene = open_scene(folder)
    grid = scene.grid.cut(CROP)
    numbers = np.rint(scene.read(CROP, BANDS).values * QUANTIFICATION).astype(np.uint16)
    with rasterio.open(
        Path(__file__).with_name("sentinel2.tif"),
        "w",
        driver="GTiff",
        height=grid.height,
        width=grid.width,
        count=len(BANDS),
        dtype="uint16",
        nodata=0,
        crs=grid.crs,
        transform=grid.transform,
        tiled=True,
        interleave="band",
        compress="deflate",
        predictor=2,
        zlevel=9,
    ) as target:
        target.write(numbers)
        target.descriptions = BANDS
        target.update_tags(TIFFTAG_COPYRIGHT="Contains modified Copernicus Sentinel data")


if __name__ == "__main__":
    main(*sys.argv[1:])
