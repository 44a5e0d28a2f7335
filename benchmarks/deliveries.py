"""The Virginia scene in each form of delivery, with the plainest way to read it. Each is built once."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import scipy.io
from measure import read_seconds
from rasterio.windows import Window
from virginia import BANDS, BLOCK, DATA, TILE_SIZE, mirrored_tile

from geoinfer.scenes.sentinel2 import ADDED_OFFSET, METRES

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import file_server
import scene_forms

# Forms that are not compressed, or not built piece by piece, get a quarter of a tile.
QUARTER = TILE_SIZE // 2
INDEXES = [BANDS.index(band) + 1 for band in scene_forms.TEN]
ESA_TILE_SIDES = {10: 1024, 20: 640, 60: 192}
METADATA = "<Product><PROCESSING_BASELINE>05.00</PROCESSING_BASELINE></Product>"


class Delivery(NamedTuple):
    scene: Path | str
    side: int
    read: Callable[[], object]


@contextmanager
def delivered(form: str) -> Iterator[Delivery]:
    if form != "http":
        yield FORMS[form][1]()
        return
    item = stac()
    with file_server.serving(item.scene.parent) as address:
        bands = [f"{address}/{band}.tif" for band in scene_forms.TEN]
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
            yield Delivery(f"{address}/{item.scene.name}", item.side, reading(bands, [1]))


def built(name: str, build: Callable[[Path], object]) -> Path:
    folder = DATA / "forms" / name
    if not folder.exists():
        partial = folder.with_name(f"{name}.part")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        build(partial)
        partial.rename(folder)
    return folder


def reading(paths: Sequence[Path | str], indexes: Sequence[int]) -> Callable[[], object]:
    return lambda: [read_seconds(path, indexes) for path in paths]


def quarter() -> np.ndarray:
    with rasterio.open(mirrored_tile()) as tile:
        return tile.read(window=Window(0, 0, QUARTER, QUARTER))


def write_safe(product: Path, side: int) -> Path:
    """An L1C product with lossless JPEG 2000 bands, tiled as ESA tiles them."""
    with rasterio.open(mirrored_tile()) as tile:
        for index, band in enumerate(BANDS, 1):
            plane = tile.read(index, window=Window(0, 0, side, side)) + ADDED_OFFSET
            blocks = dict.fromkeys(("blockxsize", "blockysize"), ESA_TILE_SIDES[METRES[band]])
            scene_forms.save_band(
                product / safe_member(band), plane, METRES[band], **scene_forms.LOSSLESS, **blocks
            )
    (product / "MTD_MSIL1C.xml").write_text(METADATA)
    return product


def safe_member(band: str) -> str:
    return f"GRANULE/L1C_T18SVG/IMG_DATA/T18SVG_{band}.jp2"


def safe() -> Delivery:
    product = built("tile.SAFE", lambda folder: write_safe(folder, TILE_SIZE))
    return Delivery(
        product, TILE_SIZE, reading([product / safe_member(band) for band in scene_forms.TEN], [1])
    )


def zipped_safe() -> Delivery:
    archive = (
        built("zip", lambda folder: scene_forms.zipped(write_safe(folder / "s.SAFE", QUARTER))) / "s.SAFE.zip"
    )
    members = [f"/vsizip/{archive}/s.SAFE/{safe_member(band)}" for band in scene_forms.TEN]
    return Delivery(archive, QUARTER, reading(members, [1]))


def by_pixel(*, tiled: bool) -> Delivery:
    """The tile with all 13 bands in each strip or block."""

    def build(folder: Path) -> None:
        layout = {"tiled": tiled, "interleave": "pixel", "blockysize": BLOCK if tiled else 1}
        packing = {"predictor": 2, "zlevel": 1, "bigtiff": "yes"}
        with (
            rasterio.open(mirrored_tile()) as tile,
            rasterio.open(folder / "s.tif", "w", **tile.profile | layout | packing) as copy,
        ):
            copy.descriptions = BANDS
            for top in range(0, TILE_SIZE, BLOCK):
                rows = Window(0, top, TILE_SIZE, min(BLOCK, TILE_SIZE - top))
                copy.write(tile.read(window=rows), window=rows)

    path = built("blocks" if tiled else "strips", build) / "s.tif"
    return Delivery(path, TILE_SIZE, reading([path], INDEXES))


def band_folder() -> Delivery:
    packing = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "compress": "deflate", "predictor": 2}
    folder = built("bands", lambda folder: scene_forms.band_folder(folder, quarter(), **packing))
    return Delivery(folder, QUARTER, reading([folder / f"{band}.tif" for band in scene_forms.TEN], [1]))


def vrt() -> Delivery:
    bands = band_folder()
    steps = {f"../bands/{band}.tif": METRES[band] // 10 for band in scene_forms.TEN}
    folder = built("vrt", lambda folder: scene_forms.vrt(folder / "s.vrt", steps, (QUARTER, QUARTER)))
    return bands._replace(scene=folder / "s.vrt")


def stac() -> Delivery:
    folder = built("stac", lambda folder: scene_forms.stac_item(folder, quarter(), "earth-search"))
    return Delivery(
        folder / "item.json", QUARTER, reading([folder / f"{band}.tif" for band in scene_forms.TEN], [1])
    )


def envi() -> Delivery:
    folder = built(
        "envi", lambda folder: scene_forms.envi(folder / "s.bil", quarter(), "bil", band_names=BANDS)
    )
    return Delivery(folder / "s.hdr", QUARTER, lambda: np.fromfile(folder / "s.bil", np.int16))


def npy() -> Delivery:
    path = built("npy", lambda folder: np.save(folder / "s.npy", quarter())) / "s.npy"
    return Delivery(path, QUARTER, lambda: np.load(path))


def mat() -> Delivery:
    path = built(
        "mat", lambda folder: scipy.io.savemat(folder / "s.mat", {"cube": quarter().transpose(1, 2, 0)})
    )
    return Delivery(path / "s.mat", QUARTER, lambda: scipy.io.loadmat(path / "s.mat"))


FORMS = {
    "blocks": ("GeoTIFF in blocks, pixel-interleaved, as a COG is", lambda: by_pixel(tiled=True)),
    "strips": ("GeoTIFF in strips, pixel-interleaved", lambda: by_pixel(tiled=False)),
    "safe": ("SAFE folder, lossless JPEG 2000", safe),
    "zip": ("SAFE zip", zipped_safe),
    "bands": ("Folder of band files", band_folder),
    "vrt": ("VRT of those files", vrt),
    "stac": ("STAC item with COG bands", stac),
    "http": ("That item over HTTP, on loopback", stac),
    "envi": ("ENVI, by line", envi),
    "npy": ("`.npy`", npy),
    "mat": ("`.mat`", mat),
}
