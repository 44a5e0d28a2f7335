"""Awkward forms of a whole Sentinel-2 tile: `geoinfer classify` against reading plus the model.

python benchmarks/input_forms.py [safe] [striped] [cog]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from dask.system import cpu_count
from measure import GEOINFER, read_seconds, run_command
from rasterio.windows import Window
from virginia import BANDS, BLOCK, DATA, TILE_SIZE, mirrored_tile

from geoinfer.grid import Box
from geoinfer.models.model import Model, load_model
from geoinfer.runtimes.choice import open_runtime
from geoinfer.scenes import open_scene
from geoinfer.scenes.sentinel2 import ADDED_OFFSET, METRES

ESA_TILE_SIDES = {10: 1024, 20: 640, 60: 192}
METADATA = "<Product><PROCESSING_BASELINE>05.00</PROCESSING_BASELINE></Product>"

Reads = list[tuple[Path, Sequence[int]]]


def safe(bands: Sequence[str]) -> tuple[Path, Reads]:
    """An L1C product with lossless JPEG 2000 bands, tiled as ESA tiles them. Built once."""
    product = DATA / "tile.SAFE"
    images = product / "GRANULE" / "L1C_T18SVG" / "IMG_DATA"
    if not (product / "MTD_MSIL1C.xml").exists():
        images.mkdir(parents=True, exist_ok=True)
        with rasterio.open(mirrored_tile()) as tile:
            for index, band in enumerate(BANDS, 1):
                step, side = METRES[band] // 10, ESA_TILE_SIDES[METRES[band]]
                plane = tile.read(index)[::step, ::step] + ADDED_OFFSET
                place = {"crs": tile.crs, "transform": tile.transform @ rasterio.Affine.scale(step)}
                coding = {"reversible": "yes", "quality": 100, "blockxsize": side, "blockysize": side}
                path = images / f"T18SVG_{band}.jp2"
                with rasterio.open(
                    path, "w", "JP2OpenJPEG", *plane.shape, 1, dtype="uint16", **place, **coding
                ) as jp2:
                    jp2.write(plane, 1)
        (product / "MTD_MSIL1C.xml").write_text(METADATA)
    return product, [(images / f"T18SVG_{band}.jp2", [1]) for band in bands]


def pixel_interleaved(bands: Sequence[str], *, tiled: bool) -> tuple[Path, Reads]:
    """The tile with all 13 bands in each strip or block. Built once."""
    path = DATA / f"tile_by_pixel_{'tiled' if tiled else 'striped'}.tif"
    if not path.exists():
        partial = path.with_suffix(".part")
        layout = {"tiled": tiled, "interleave": "pixel", "blockysize": BLOCK if tiled else 1}
        packing = {"predictor": 2, "zlevel": 1, "bigtiff": "yes"}
        with (
            rasterio.open(mirrored_tile()) as tile,
            rasterio.open(partial, "w", **tile.profile | layout | packing) as copy,
        ):
            copy.descriptions = BANDS
            for top in range(0, TILE_SIZE, BLOCK):
                rows = Window(0, top, TILE_SIZE, min(BLOCK, TILE_SIZE - top))
                copy.write(tile.read(window=rows), window=rows)
        partial.rename(path)
    return path, [(path, [BANDS.index(band) + 1 for band in bands])]


FORMS = {
    "safe": safe,
    "striped": lambda bands: pixel_interleaved(bands, tiled=False),
    "cog": lambda bands: pixel_interleaved(bands, tiled=True),
}


def timed(work: Callable[[], object]) -> np.ndarray:
    """Wall and processor seconds."""
    started = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - started


def model_time(model: Model) -> np.ndarray:
    """Run the model alone on all cores over a few tiles, and scale that to the scene."""
    runtime, count = open_runtime(model), 12 * cpu_count()
    box = Box(BLOCK, BLOCK, 2 * BLOCK, 3 * BLOCK)
    batch = open_scene(mirrored_tile()).read(box.grow(model.card.halo), model.card.bands).values[None]
    runtime.run(batch)
    with ThreadPoolExecutor(cpu_count()) as pool:
        seconds = timed(lambda: list(pool.map(runtime.run, [batch] * count)))
    return seconds * TILE_SIZE**2 / (count * np.prod(box.shape))


def read_time(reads: Reads) -> np.ndarray:
    return timed(lambda: [read_seconds(path, indexes) for path, indexes in reads])


def main() -> None:
    model = load_model("sentinel2")
    print("| Form | Clock | Read (s) | Model (s) | `classify` (s) | Ratio | Peak memory (MB) |")
    print("| --- " * 7 + "|")
    for name in sys.argv[1:] or FORMS:
        scene, reads = FORMS[name](model.card.bands)
        read, network = read_time(reads), model_time(model)
        with tempfile.TemporaryDirectory() as folder:
            cost = run_command(GEOINFER, "classify", scene, "-o", Path(folder, "map.tif"))
        for clock, reading, running, whole in zip(
            ("wall", "processor"), read, network, (cost.seconds, cost.cpu_seconds), strict=True
        ):
            figures = f"{reading:.1f} | {running:.1f} | {whole:.1f} | {whole / (reading + running):.2f}"
            print(f"| {name} | {clock} | {figures} | {cost.peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
