"""`geoinfer train hyperspectral`, then `geoinfer classify`."""

import json
from itertools import count

import geopandas
import numpy as np
import pytest
import rasterio
from rasterio.features import rasterize
from scipy import ndimage
from scipy.io import savemat

from geoinfer.engine.graph.blocks import plan_blocks
from geoinfer.grid import Box
from geoinfer.models.graph_card import GraphSettings
from toys import read_map

# Made up, in two runs that overlap as EnMAP's detectors do.
WAVELENGTHS = np.r_[400 + 10.0 * np.arange(60), 903 + 10.0 * np.arange(140)]


def settings(*changes):
    return [part for change in changes for part in ("--set", change)]


@pytest.fixture(scope="module")
def run(geoinfer, tmp_path_factory, cube, pines_labels, save_envi):
    """5% of Indian Pines, in four blocks."""
    folder = tmp_path_factory.mktemp("pines")
    scene = save_envi(folder / "pines.hdr", cube, WAVELENGTHS)
    changes = settings("protocol.share=0.05", "protocol.runs=1", "loop.epochs=15", "graph.block=96")
    options = "--labels", pines_labels, "--recipe", "hyperspectral-random", *changes, "--json"
    return geoinfer("train", "hyperspectral", scene, "-o", folder / "run", *options).json | {"scene": scene}


@pytest.fixture(scope="module")
def classify(geoinfer, tmp_path_factory, run):
    folder, numbers = tmp_path_factory.mktemp("maps"), count()

    def classify(scene, *options, model=run["model"], status=0):
        path = folder / f"{next(numbers)}.tif"
        result = geoinfer("classify", scene, "--model", model, "-o", path, *options, status=status)
        assert path.exists() == (status == 0)
        return path if status == 0 else " ".join(result.stderr.split())

    return classify


@pytest.fixture(scope="module")
def pines_map(classify, run):
    return read_map(classify(run["scene"]))


def test_the_map_is_right_and_is_the_one_that_pytorch_scored(run, pines_map, truth):
    assert (run["protocol"], run["training_pixels"], run["samples"]) == ("random", 520, 10_249 - 520)
    assert run["mean"]["accuracy"] > 0.96
    assert run["onnx_agreement"] >= 0.999
    mapped = np.zeros((17, 17), int)
    np.add.at(mapped, (truth, pines_map), 1)
    # Every test pixel that PyTorch put in a cell of the matrix is there in the map too.
    assert np.maximum(run["confusion"] - mapped[1:, 1:], 0).sum() <= 0.001 * run["samples"]
    assert pines_map.all()


@pytest.mark.parametrize(("tile_size", "workers"), [(73, 1), (100, 3)])
def test_tile_size_and_workers_change_nothing(classify, run, pines_map, tile_size, workers):
    path = classify(run["scene"], "--tile-size", tile_size, "--workers", workers)
    np.testing.assert_array_equal(read_map(path), pines_map)


def test_confidence_has_no_steps_where_blocks_meet(classify, cube, truth, save_envi, tmp_path):
    rng, shape = np.random.default_rng(0), (256, 256)
    share = 0.5 + ndimage.gaussian_filter(rng.normal(size=shape), 3)
    corn, beans = (rng.choice(cube[:, truth == code], shape, axis=1) for code in (2, 11))
    path = classify(
        save_envi(tmp_path / "mix.hdr", share * corn + (1 - share) * beans, WAVELENGTHS), "--confidence"
    )
    confidence = read_map(path.with_suffix(".confidence.tif")).astype(float)
    steps = sum(np.abs(np.diff(plane)).mean(axis=0) for plane in (confidence, confidence.T))
    extent = Box(0, 0, *shape)
    starts = np.array(
        sorted({block.left for block in plan_blocks(extent, extent, GraphSettings(block=96))} - {0})
    )
    for offset in (0, 8, 16):
        assert steps[starts + offset - 1].mean() < 1.2 * steps.mean()


def test_bands_are_matched_by_wavelength(classify, cube, pines_map, save_envi, tmp_path):
    order = np.argsort(-WAVELENGTHS)
    values, wavelengths = np.concatenate([cube[:1] + 500, cube[order]]), [2500, *(WAVELENGTHS[order] + 0.4)]
    np.testing.assert_array_equal(
        read_map(classify(save_envi(tmp_path / "a.hdr", values, wavelengths))), pines_map
    )


def test_without_wavelengths_bands_are_matched_by_position(classify, pines, pines_map):
    np.testing.assert_array_equal(read_map(classify(pines)), pines_map)


def test_dead_and_bad_bands_are_done_without(classify, cube, truth, pines_map, save_envi, tmp_path):
    values, good = cube.astype(float), np.ones(200, int)
    values[[10, 50, 51, 120, 180]] = np.nan
    values[30], good[30] = 9999, 0
    path = classify(save_envi(tmp_path / "dead.hdr", values, WAVELENGTHS, bbl=good.tolist()))
    assert (read_map(path) == pines_map)[truth > 0].mean() > 0.99
    with rasterio.open(path) as raster:
        assert len(json.loads(raster.tags()["MISSING_BANDS"])) == 6


def test_a_brighter_flight_line_keeps_its_classes(classify, cube, truth, save_envi, tmp_path):
    gains = np.linspace(1.02, 1.08, 200)[:, None, None]
    found = read_map(classify(save_envi(tmp_path / "bright.hdr", (cube * gains)[:, 20:, 9:], WAVELENGTHS)))
    assert (found == truth[20:, 9:])[truth[20:, 9:] > 0].mean() > 0.9


def test_nodata_stays_nodata_and_spoils_nothing(classify, cube, truth, pines_map, save_envi, tmp_path):
    values = np.pad(cube.astype(float), ((0, 0), (0, 0), (0, 130)))
    outside = np.add.outer(np.arange(145), np.arange(275)) < 40
    values[:, outside] = 0
    values[77, 80, 40] = np.nan
    found = read_map(classify(save_envi(tmp_path / "gaps.hdr", values, WAVELENGTHS)))
    np.testing.assert_array_equal(found == 0, ~(values > 0).all(axis=0))
    assert (found[:, :145] == pines_map)[(truth > 0) & (found[:, :145] > 0)].mean() > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (100, 20)])
def test_a_uniform_cube_of_any_size_is_one_class(classify, cube, truth, save_envi, tmp_path, shape):
    woods = np.broadcast_to(cube[:, truth == 14].mean(axis=1)[:, None, None], (200, *shape))
    assert (read_map(classify(save_envi(tmp_path / "woods.hdr", woods, WAVELENGTHS))) == 14).all()


@pytest.mark.parametrize(
    ("bands", "wavelengths", "gain", "cause"),
    [
        (np.s_[:100], WAVELENGTHS[:100], 1, "no data for 100 of the 200 bands"),
        (np.s_[:199], None, 1, "has 199 bands"),
        (np.s_[::-1], None, 1, "standard deviations"),
        (np.s_[:], WAVELENGTHS, 100, "--scale"),
        (np.s_[:], WAVELENGTHS, 0.01, "--scale"),
    ],
)
def test_a_cube_that_does_not_fit_is_refused(
    classify, cube, save_envi, tmp_path, bands, wavelengths, gain, cause
):
    scene = save_envi(tmp_path / "other.hdr", cube[bands, :40, :40] * float(gain), wavelengths)
    assert cause in classify(scene, status=1)


def test_a_cube_without_a_model_is_told_how_to_train(geoinfer, pines, tmp_path):
    message = geoinfer("classify", pines, "-o", tmp_path / "map.tif", status=1).stderr
    assert f"geoinfer train hyperspectral {pines} --labels" in message


def test_fifty_labels_with_gaps_in_their_codes_and_a_single_pixel(geoinfer, classify, cube, truth, tmp_path):
    part, rng = np.s_[:40, 60:110], np.random.default_rng(0)
    truth, labels, codes = truth[part], np.zeros((40, 50), np.uint8), {10: 3, 11: 40, 14: 200, 15: 255}
    for (original, code), size in zip(codes.items(), (20, 20, 1, 9), strict=True):
        labels.flat[rng.choice(np.flatnonzero(truth == original), size, replace=False)] = code
    savemat(tmp_path / "cube.mat", {"cube": cube[:, *part].transpose(1, 2, 0)})
    savemat(tmp_path / "gt.mat", {"gt": labels})
    options = "--labels", tmp_path / "gt.mat", "-o", tmp_path / "run", "--json"
    report = geoinfer("train", "hyperspectral", tmp_path / "cube.mat", *options).json
    assert (report["protocol"], report["training_pixels"]) == ("all", 50)
    found = read_map(classify(tmp_path / "cube.mat", model=report["model"]))
    np.testing.assert_array_equal(found[labels > 0], labels[labels > 0])
    assert (
        np.concatenate([found[truth == original] == code for original, code in codes.items()]).mean() > 0.85
    )


def test_berlin_with_its_shapefile(geoinfer, classify, shared, tmp_path):
    folder = shared("scenes") / "hyperspectral" / "berlin"
    scene, shapes = folder / "EnMAP_BerlinUrbanGradient.hdr", folder / "LandCov_BerlinUrbanGradient.shp"
    options = "--labels", shapes, "--label-field", "Level_1", *settings("loop.epochs=10"), "--json"
    report = geoinfer("train", "hyperspectral", scene, "-o", tmp_path / "run", *options).json
    assert report["accuracy"] > 0.6
    assert not list((tmp_path / "run").glob("trials*"))
    with rasterio.open(classify(scene, model=report["model"])) as raster:
        found, names = raster.read(1), json.loads(raster.tags()["CLASS_NAMES"])
        codes, features = {name: int(code) for code, name in names.items()}, geopandas.read_file(shapes)
        pairs = zip(features.to_crs(raster.crs).geometry, features["Level_1"].map(codes), strict=True)
        wanted = rasterize(pairs, found.shape, transform=raster.transform)
    assert set(codes) == {"Impervious", "Other", "Soil", "Vegetation"}
    assert (found == wanted)[wanted > 0].mean() > 0.8


def test_enmap_with_points_labelled_by_greenness(geoinfer, classify, shared, tmp_path):
    scene = shared("scenes") / "hyperspectral" / "enmap_tile.tif"
    with rasterio.open(scene) as raster:
        red, infrared = raster.read([47, 75]).astype(float)
        has_data, greenness = red != raster.nodata, (infrared - red) / (infrared + red)
        low, high = np.percentile(greenness[has_data], [30, 70])
        wanted = np.select([~has_data, greenness < low, greenness > high], [0, 7, 21])
        rows, columns = np.random.default_rng(0).permutation(np.argwhere(wanted))[:80].T
        points = geopandas.points_from_xy(*raster.xy(rows, columns), crs=raster.crs)
    labels = geopandas.GeoDataFrame({"cover": wanted[rows, columns]}, geometry=points)
    labels.to_crs(4326).to_file(tmp_path / "points.gpkg")
    options = "--labels", tmp_path / "points.gpkg", *settings("loop.epochs=10", "protocol.validation_share=0")
    report = geoinfer("train", "hyperspectral", scene, "-o", tmp_path / "run", *options, "--json").json
    assert report["bands"] == 224 - 6
    found = read_map(classify(scene, model=report["model"]))
    np.testing.assert_array_equal(found > 0, has_data)
    assert (found == wanted)[wanted > 0].mean() > 0.85


@pytest.mark.parametrize(
    ("codes", "options", "cause"),
    [
        (None, [], "needs --labels"),
        ([1, 1], [], "training needs two"),
        ([1, 2], ["--recipe", "whu-hi"], "no labels to test on"),
        ([1, 2], settings("graph.overlap=100"), "a third of the block"),
    ],
)
def test_training_refuses_what_it_cannot_use(geoinfer, pines, tmp_path, codes, options, cause):
    if codes:
        np.save(tmp_path / "labels.npy", np.pad([codes], ((0, 144), (0, 143))))
        options = [*options, "--labels", tmp_path / "labels.npy"]
    result = geoinfer("train", "hyperspectral", pines, "-o", tmp_path / "run", *options, status=1)
    assert cause in " ".join(result.stderr.split())
