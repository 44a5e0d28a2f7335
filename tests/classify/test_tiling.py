"""The map covers the scene, stays in place, and does not depend on how the work was cut up."""

import numpy as np
import pytest
import rasterio
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage, special

from geoinfer.engine.plan import flatten_tile, plan_tiles
from geoinfer.grid import Box
from toys import painted, read_map, write_scene

KINDS = st.sampled_from(["dense", "window"])


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(200, 4000, (3, height, width), np.uint16)


@given(st.tuples(*[st.integers(1, 40_000)] * 2), st.tuples(*[st.integers(300, 3000)] * 2), st.data())
def test_tiles_cover_the_area_exactly_once(shape, tile_shape, data):
    (height, width), start, lead = shape, data.draw(st.integers(0, 4000)), data.draw(st.integers(0, 400))
    planned = plan_tiles(Box(0, 0, height, width).shift(start, start), tile_shape, lead=lead)
    tiles = [tile.shift(-start, -start) for tile in planned]
    assert not any(tile.is_empty for tile in tiles)
    rows, columns = {(tile.top, tile.bottom) for tile in tiles}, {(tile.left, tile.right) for tile in tiles}
    assert len(set(tiles)) == len(tiles) == len(rows) * len(columns)
    for spans, length in ((rows, height), (columns, width)):
        starts, stops = zip(*sorted(spans), strict=True)
        assert (*starts, length) == (0, *stops)


def test_a_wide_striped_scene_is_walked_in_flat_whole_rows():
    shape = flatten_tile((512, 1024), max_height=150)
    tiles = plan_tiles(Box(0, 0, 1000, 50_000), shape, block_width=50_000)
    assert shape == (128, 4096)
    assert tiles == sorted(tiles)


@given(KINDS, st.integers(1, 90), st.integers(1, 90), st.integers(1, 3))
@example("dense", 1, 1, 1)
@example("window", 1, 1, 2)
@example("dense", 63, 65, 3)
@example("window", 513, 511, 3)
@example("dense", 600, 600, 2)
def test_a_uniform_scene_is_one_class_to_every_corner(mapped, toy_models, kind, height, width, code):
    classes = mapped(painted(np.full((height, width), code)), toy_models[kind], "--tile-size", 512)
    assert classes.shape == (height, width)
    assert (classes == code).all()


@given(KINDS, st.integers(1, 70), st.integers(1, 70), st.integers(7, 50), st.integers(1, 4), st.data())
def test_tile_size_and_workers_change_nothing(mapped, toy_models, kind, height, width, tile, workers, data):
    pixels = noise(height, width)
    holes = ndimage.uniform_filter(np.random.default_rng(1).random((height, width)), 9) < 0.47
    holes[0, 0] = False
    pixels[:, holes] = 0
    size = data.draw(st.sampled_from([10, 3, 5, 14, 30]))
    options = (toy_models[kind], "--confidence", "--pixel-size", size)
    whole = mapped(pixels, *options)
    whole_confidence = read_map(mapped.summary["files"]["confidence"])
    assert np.array_equal(mapped(pixels, *options, "--tile-size", tile, "--workers", workers), whole)
    assert np.array_equal(read_map(mapped.summary["files"]["confidence"]), whole_confidence)
    assert np.array_equal(whole == 0, holes)


@pytest.mark.parametrize(("tile", "workers"), [(97, 8), (256, 1)])
def test_the_shipped_model_has_no_seams_on_a_compressed_real_scene(mapped, real, tile, workers):
    pixels, names = real
    pixels = pixels[:, :403, :509].copy()
    pixels[:, np.add.outer(np.arange(403), np.arange(509)) < 200] = 0
    layout = {"compress": "deflate", "tiled": True, "blockxsize": 128, "blockysize": 128}
    whole = mapped(pixels, "sentinel2", "--workers", 1, **names, **layout)
    tiled = mapped(pixels, "sentinel2", "--tile-size", tile, "--workers", workers, **names, **layout)
    assert len(np.unique(whole)) > 4
    assert np.array_equal(tiled, whole)


@pytest.mark.parametrize("kind", ["dense", "window"])
def test_fine_imagery_read_in_strips_gives_the_same_map(mapped, toy_models, monkeypatch, kind):
    pixels = noise(30, 40).repeat(7, axis=1).repeat(7, axis=2)
    pixels[:, 50:90, 100:170] = 0
    whole = mapped(pixels, toy_models[kind], "--pixel-size", 3)
    monkeypatch.setattr("geoinfer.engine.view.MAX_SOURCE_VALUES", 20_000)
    assert len(np.unique(whole)) == 4
    assert np.array_equal(mapped(pixels, toy_models[kind], "--pixel-size", 3), whole)


def assert_matches(mapped, classes, logits):
    """Pixels whose two best classes all but tie may go either way."""
    ranked = np.sort(logits, axis=0)
    decided = ranked[-1] - ranked[-2] > 0.005
    assert decided.mean() > 0.9
    assert np.array_equal(classes[decided], 1 + logits.argmax(axis=0)[decided])
    expected = 100 * special.softmax(logits, axis=0).max(axis=0)
    assert np.abs(read_map(mapped.summary["files"]["confidence"]) - expected).max() < 0.7


def enlarge(cells, factor):
    return ndimage.zoom(cells, (1, factor, factor), order=1, mode="nearest", grid_mode=True)


def test_dense_scores_are_interpolated_before_the_class_is_chosen(mapped, toy_models):
    pixels = noise(48, 64)
    padded = np.pad(pixels / 1e4, ((0, 0), (2, 2), (2, 2)), mode="symmetric")
    cells = [
        [padded[:, y : y + 8, x : x + 8].mean(axis=(1, 2)) for x in range(0, 64, 4)] for y in range(0, 48, 4)
    ]
    classes = mapped(pixels, toy_models["dense"], "--confidence", "--tile-size", 20)
    assert_matches(mapped, classes, enlarge(20 * np.moveaxis(cells, -1, 0), 4))


def test_overlapping_windows_are_averaged(mapped, toy_models):
    pixels = noise(6, 8).repeat(8, axis=1).repeat(8, axis=2)
    sums = np.zeros((3, 6, 8))
    for row, column in np.ndindex(5, 7):
        window = pixels[:, 8 * row : 8 * row + 16, 8 * column : 8 * column + 16] / 1e4
        sums[:, row : row + 2, column : column + 2] += special.softmax(20 * window.mean(axis=(1, 2)))[
            :, None, None
        ]
    classes = mapped(pixels, toy_models["window"], "--confidence", "--tile-size", 20)
    assert_matches(mapped, classes, enlarge(np.log(sums), 8))


def test_a_finer_stride_finds_an_edge_more_exactly(mapped, toy_models):
    truth = np.where(np.arange(96) < 46, 1, 2)[None].repeat(32, axis=0)
    assert np.array_equal(mapped(painted(truth), toy_models["window"], "--stride", 2), truth)
    assert not np.array_equal(mapped(painted(truth), toy_models["window"], "--stride", 16), truth)


@pytest.mark.parametrize("seed", range(4))
def test_one_chip_gets_the_label_that_evaluate_gives_it(geoinfer, mapped, toy_models, tmp_path, seed):
    chip = noise(16, 16, seed)
    best = int(chip.mean(axis=(1, 2)).argmax())
    folder = tmp_path / ["red", "green", "blue"][best]
    folder.mkdir()
    write_scene(folder / "chip.tif", chip)
    assert (mapped(chip, toy_models["window"]) == best + 1).all()
    scores = geoinfer(
        "evaluate", toy_models["window"], tmp_path, "--scale", 1e-4, "--offset", 0, "--json"
    ).json
    assert scores["accuracy"] == 1


def test_a_feature_stays_where_it_is(mapped, toy_models):
    truth = np.ones((120, 150), int)
    truth[36:60, 88:124] = 3
    transform = rasterio.Affine(10, 0, 399_960.123456789, 0, -10, 4_100_040.987654321)
    rows, columns = np.nonzero(mapped(painted(truth), toy_models["dense"], transform=transform) == 3)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (36, 59, 88, 123)
    with rasterio.open(mapped.path) as raster:
        assert (raster.transform, raster.crs) == (transform, "EPSG:32618")


@pytest.mark.parametrize("model", ["sentinel2", "window"])
def test_one_nan_is_nodata_and_spoils_no_neighbour(mapped, real, toy_models, model):
    pixels, names = real
    pixels = pixels[:, 200:328, 200:328].astype(np.float32)
    clean = mapped(pixels, toy_models.get(model, model), **names)
    pixels[:, 60, 70] = np.nan
    holed = mapped(pixels, toy_models.get(model, model), **names)
    assert holed[60, 70] == 0
    assert np.count_nonzero(holed == 0) == np.count_nonzero(clean == 0) + 1
    assert np.count_nonzero(holed != clean) <= 20


def test_a_swath_edge_of_untagged_zeros_has_no_fringe(mapped, real):
    pixels, names = real
    clean = mapped(pixels, "sentinel2", **names)
    height, width = clean.shape
    beyond = np.arange(width) - 0.4 * width - 0.25 * np.arange(height)[:, None]
    cut = mapped(np.where(beyond > 0, 0, pixels), "sentinel2", **names)
    fringe = (beyond <= 0) & (beyond > -8)
    assert (cut[beyond > 0] == 0).all()
    assert (cut[fringe] == clean[fringe]).mean() > 0.85
    assert np.array_equal(cut[beyond < -48], clean[beyond < -48])
