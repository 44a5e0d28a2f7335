"""Parts of real scenes, at sizes that meet no tile or window evenly."""

import rasterio
from rasterio.windows import Window

SIZES = ((1, 1), (63, 65), (150, 131))


def cut(source, path, height, width, top=0, left=0):
    window = Window(left, top, width, height)
    with rasterio.open(source) as scene:
        place = {"crs": scene.crs, "transform": scene.window_transform(window)}
        pixels = scene.read(window=window)
        with rasterio.open(path, "w", "GTiff", *pixels.shape[::-1], dtype=pixels.dtype, **place) as part:
            part.write(pixels)
            part.descriptions = scene.descriptions
    return path


def reflectance(path, bands):
    """Of a cut of the Sentinel-2 sample, shaped C,H,W."""
    with rasterio.open(path) as scene:
        return scene.read([1 + scene.descriptions.index(band) for band in bands]).astype("float32") / 10_000
