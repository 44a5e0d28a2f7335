"""Write Indian Pines and its labels as TIFFs, from the folder of tensorly's two .npy files."""

import json
import sys
from pathlib import Path

import numpy as np
import rasterio

CLASSES = [
    "Alfalfa",
    "Corn-notill",
    "Corn-mintill",
    "Corn",
    "Grass-pasture",
    "Grass-trees",
    "Grass-pasture-mowed",
    "Hay-windrowed",
    "Oats",
    "Soybean-notill",
    "Soybean-mintill",
    "Soybean-clean",
    "Wheat",
    "Woods",
    "Buildings-Grass-Trees-Drives",
    "Stone-Steel-Towers",
]


def write(name: str, planes: np.ndarray, **tags: str) -> None:
    count, height, width = planes.shape
    storage = {
        "compress": "zstd",
        "zstd_level": 19,
        "predictor": 2,
        "interleave": "band",
        "blockysize": height,
    }
    path = Path(__file__).with_name(name)
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=planes.dtype, **storage) as raster:
        raster.write(planes)
        raster.update_tags(**tags)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write("indian_pines.tif", np.load(folder / "Indian_pines_corrected.npy").transpose(2, 0, 1))
    names = json.dumps(dict(enumerate(CLASSES, start=1)))
    write("indian_pines_labels.tif", np.load(folder / "Indian_pines_gt.npy")[None], CLASS_NAMES=names)
