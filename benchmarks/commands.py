"""Start-up, each sensor, awkward shapes and the other commands, each beside the least that it could take.

python benchmarks/commands.py [PART...]
"""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from deliveries import INDEXES, QUARTER, built
from hyperspectral_scale import PINES, PINES_LABELS, pines_cube, train_command
from measure import GEOINFER, Cost, read_seconds, run_command, seconds_of, warm
from orthophoto import orthophoto
from PIL import Image
from rasterio.features import shapes, sieve
from rasterio.windows import Window
from virginia import BANDS, BLOCK, TILE_SIZE, mirrored_tile, virginia_folder

from geoinfer.maps.polygons import DEFAULT_MIN_PIXELS

SAMPLE = Path(__file__).resolve().parents[1] / "sample_scenes" / "sentinel2.tif"
READ = "Reading it"
FROM_XARRAY = """
import sys, geoinfer, rioxarray
geoinfer.write_map(geoinfer.classify(rioxarray.open_rasterio(sys.argv[1])), sys.argv[2], overwrite=True)
"""

# The work, its floor, the floor's seconds, and the work's cost.
Rows = Iterator[tuple[str, str, float, Cost]]


def main() -> None:
    parts = {part.__name__: part for part in (start_up, sensors, shapes_of_scenes, products, checks)}
    print("| Work | Floor | Floor (s) | Work (s) | Ratio | Peak memory (MB) |\n" + "| --- " * 6 + "|")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory(dir=mirrored_tile().parent) as folder:
            for work, floor, least, cost in parts[name](Path(folder)):
                figures = (
                    f"{least:.3g} | {cost.seconds:.3g} | {cost.seconds / least:.1f} | {cost.peak_mb:.0f}"
                )
                print(f"| {work} | {floor} | {figures} |", flush=True)


def start_up(folder: Path) -> Rows:
    small, output = mirrored_tile(256, 256), ("-o", folder / "map.tif", "--overwrite")
    libraries = "rasterio, onnxruntime, dask"
    for work, modules, arguments in (
        ("`--help`", "click", ["--help"]),
        ("`info` of a tile", "rasterio", ["info", mirrored_tile()]),
        ("`classify`, 256 px", libraries, ["classify", small, *output]),
        ("`classify`, the sample", libraries, ["classify", SAMPLE, *output]),
    ):
        floor = median_of(sys.executable, "-c", f"import {modules}")
        yield work, f"`import {modules}`", floor.seconds, median_of(GEOINFER, *arguments)


def sensors(folder: Path) -> Rows:
    bands = [virginia_folder() / f"s2_{BANDS[index - 1]}.jp2" for index in INDEXES]
    reading = sum(read_seconds(band, [1]) for band in bands)
    yield "Sentinel-2: Virginia as delivered, 1,933 px", READ, reading, mapping(virginia_folder(), folder)
    warm(tile := mirrored_tile(QUARTER, QUARTER))
    reading = read_seconds(tile, INDEXES)
    yield f"Sentinel-2, {QUARTER:,} px", READ, reading, mapping(tile, folder)
    cost = run_command(sys.executable, "-c", FROM_XARRAY, tile, folder / "map.tif")
    yield "The same in Python, from a lazy `xarray.DataArray`", READ, reading, cost
    yield "The same with `--model eurosat`", READ, reading, mapping(tile, folder, "--model", "eurosat")
    photo = orthophoto(8000, 0.3)
    yield "RGB, 8,000 px at 0.3 m", READ, read_seconds(photo, [1, 2, 3]), mapping(photo, folder)
    with rasterio.open(photo) as raster:
        picture = Image.fromarray(raster.read(window=Window(0, 0, 4000, 4000)).transpose(1, 2, 0))
    picture.save(path := folder / "plain.jpg")
    cost = mapping(path, folder, "--pixel-size", "0.3")
    yield "RGB, a plain JPEG of 4,000 px", READ, seconds_of(Image.open(path).load), cost
    run_command(*train_command(PINES, PINES_LABELS, folder / "run", "hyperspectral-random", "loop.epochs=5"))
    warm(binary := (cube := pines_cube(1024, 1024)).with_suffix(".bil"))
    cost = mapping(cube, folder, "--model", folder / "run" / "model.onnx")
    yield "Hyperspectral, 1,024 px and 200 bands", READ, seconds_of(lambda: np.fromfile(binary, "<u2")), cost


def shapes_of_scenes(folder: Path) -> Rows:
    warm(tile := mirrored_tile())
    with rasterio.open(tile) as raster:
        bounds = map(str, raster.window_bounds(area := Window(4000, 3000, 2000, 2000)))
    cost = mapping(tile, folder, "--bounds", *bounds)
    yield "`--bounds`, 2,000 px of a tile", "Reading that part", read_seconds(tile, INDEXES, area), cost
    warm(empty := built("mostly_empty", write_swath_edge) / "s.tif")
    yield "A tile that is 90% nodata", READ, read_seconds(empty, INDEXES), mapping(empty, folder)
    warm(wide := mirrored_tile(1024, 120_000))
    yield "A scene of 120,000 x 1,024 px", READ, read_seconds(wide, INDEXES), mapping(wide, folder)


def products(folder: Path) -> Rows:
    warm(tile := mirrored_tile())
    plain = mapping(tile, folder).seconds
    with rasterio.open(folder / "map.tif") as raster:
        tracing = seconds_of(lambda: sum(1 for _ in shapes(sieve(raster.read(1), DEFAULT_MIN_PIXELS))))
    cost = mapping(tile, folder, "--vector", folder / "map.gpkg")
    yield "`--vector`, a tile", "`classify`, and GDAL's sieve and outlines", plain + tracing, cost
    dates = [folder / "first.tif", folder / "second.tif"]
    for date in dates:
        date.hardlink_to(tile)
    cost = run_command(GEOINFER, "batch", *dates, "-o", folder / "maps")
    yield "`batch`, two tiles", "Reading them", (reading := 2 * read_seconds(tile, INDEXES)), cost
    cost = run_command(GEOINFER, "batch", *dates, "-o", folder / "parts", "--mosaic", folder / "all.tif")
    yield "The same with `--mosaic`", "Reading them", reading, cost


def checks(folder: Path) -> Rows:
    warm(tile := mirrored_tile())
    mapping(tile, folder)
    made, points = folder / "map.tif", folder / "points.gpkg"
    reading = read_seconds(made, [1])
    yield (
        "`sample`, 500 points of a tile",
        "Reading the map",
        reading,
        run_command(GEOINFER, "sample", made, "-o", points),
    )
    cost = run_command(GEOINFER, "assess", made, "--reference", points, "--label-field", "map_class")
    yield "`assess` with those points", "Reading the map", reading, cost
    cost = run_command(GEOINFER, "assess", made, "--reference", made)
    yield "`assess` with a raster", "Reading both", 2 * reading, cost
    warm(part := mirrored_tile(QUARTER, QUARTER))
    packing = {"compress": "deflate", "predictor": 2, "tiled": True, "num_threads": "all_cpus"}
    copying = seconds_of(lambda: rasterio.shutil.copy(part, folder / "copy.tif", zlevel=1, **packing))
    damage = "--corruption", "cs2c", "--severity", "2"
    cost = run_command(GEOINFER, "degrade", part, "-o", folder / "damaged.tif", *damage)
    yield f"`degrade`, {QUARTER:,} px", "GDAL copying it", copying, cost


def mapping(scene: Path, folder: Path, *options: str | Path) -> Cost:
    return run_command(GEOINFER, "classify", scene, "-o", folder / "map.tif", "--overwrite", *options)


def median_of(*command: str | Path) -> Cost:
    return Cost(*map(statistics.median, zip(*(run_command(*command) for _ in range(5)), strict=True)))


def write_swath_edge(folder: Path) -> None:
    """The tile with data only in a corner, as at the edge of a swath."""
    reach = TILE_SIZE * 0.2**0.5
    with (
        rasterio.open(mirrored_tile()) as tile,
        rasterio.open(folder / "s.tif", "w", **tile.profile, predictor=2) as copy,
    ):
        copy.descriptions = BANDS
        for top in range(0, TILE_SIZE, BLOCK):
            rows = Window(0, top, TILE_SIZE, min(BLOCK, TILE_SIZE - top))
            inside = np.add.outer(np.arange(top, top + rows.height), np.arange(TILE_SIZE)) < reach
            copy.write(tile.read(window=rows) * inside, window=rows)


if __name__ == "__main__":
    main()
