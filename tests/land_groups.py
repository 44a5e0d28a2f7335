"""The four broad groups in which `sentinel2` maps are judged, and the references of the check scenes."""

import geopandas
import numpy as np
import rasterio
from rasterio.features import rasterize
from scipy import ndimage

NONE, FARMLAND, NATURAL, BUILT, WATER = range(5)
NAMES = {FARMLAND: "farmland", NATURAL: "natural", BUILT: "built", WATER: "water"}
ANNUAL, FOREST, HERBS, HIGHWAY, INDUSTRIAL, PASTURE, PERMANENT, RESIDENTIAL, RIVER, SEA, OTHER = range(1, 12)

# Rows and columns of the Virginia scene.
OPEN_SEA = np.s_[700:1900, 1450:1900]


def read_band(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def groups(classes):
    members = [
        (ANNUAL, PASTURE, PERMANENT),
        (FOREST, HERBS, OTHER),
        (HIGHWAY, INDUSTRIAL, RESIDENTIAL),
        (RIVER, SEA),
    ]
    return np.select([np.isin(classes, codes) for codes in members], list(NAMES), NONE)


def cover_groups(cover):
    """From Dynamic World's codes. Unsure, bare and snow are left out."""
    return np.array([NONE, WATER, NATURAL, FARMLAND, NATURAL, FARMLAND, NATURAL, BUILT, NONE, NONE])[cover]


def recalls(classes, cover):
    found, reference = groups(classes), cover_groups(cover)
    return {name: (found[reference == group] == group).mean() for group, name in NAMES.items()}


def beach(cover):
    """Bare ground within 300 m of water."""
    return (cover == 8) & (ndimage.distance_transform_edt(cover != 1) < 30)


def slovenia_shares(classes, folder):
    """The shares of the official forest mapped as Forest, and of the grassland mapped as low vegetation."""
    with rasterio.open(folder / "2015-08-30.tif") as raster:
        parcels = geopandas.read_file(folder / "land_use.gpkg").to_crs(raster.crs)
        forest, grass = (
            rasterize(parcels.geometry[name == parcels.LULC_NAME], raster.shape, transform=raster.transform)
            > 0
            for name in ("forest", "grassland")
        )
    return (classes[forest] == FOREST).mean(), np.isin(
        classes[grass], (ANNUAL, HERBS, PASTURE, PERMANENT)
    ).mean()


def spain_reservoir(folder):
    """Where green outshines B11 on both dates, two pixels or more from the bank."""
    wet = True
    for path in folder.glob("*.tif"):
        with rasterio.open(path) as raster:
            wet &= raster.read(3) > raster.read(11)
    return ndimage.binary_erosion(wet, iterations=2)
