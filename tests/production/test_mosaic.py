"""`batch --mosaic`: across tiles, zones and dates."""

import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio.crs import CRS
from rio_cogeo import cog_validate

from geoinfer.grid import Grid
from geoinfer.maps.mosaic_grid import mosaic_grid
from toys import UTM, dense_model, painted, read_map, write_scene


@pytest.fixture
def mosaic(geoinfer, toy, tmp_path):
    def run(*arguments, status=0):
        outputs = ("-o", tmp_path / "maps", "--mosaic", tmp_path / "all.tif")
        return geoinfer("batch", *outputs, *toy, "--json", *arguments, status=status).json["mosaic"]

    return run


def uniform(path, code, shape=(64, 64), strength=3000, **place):
    pixels = painted(np.full(shape, code))
    return write_scene(path, np.where(pixels > 500, strength, pixels).astype(np.uint16), **place)


def around(longitude, latitude, epsg, size=10, side=64):
    x, y = Transformer.from_crs(4326, epsg, always_xy=True).transform(longitude, latitude)
    return {
        "crs": f"EPSG:{epsg}",
        "transform": Affine(size, 0, x - side * size / 2, 0, -size, y + side * size / 2),
    }


def classes_at(path, longitudes, latitudes):
    with rasterio.open(path) as raster:
        x, y = Transformer.from_crs(4326, raster.crs, always_xy=True).transform(longitudes, latitudes)
        return np.array(list(raster.sample(zip(x, y, strict=True))))[:, 0]


def test_the_most_confident_wins_and_overlaps_count_once(mosaic, tmp_path):
    # The overlap lies astride the mosaic's own tiles, which are 2,048 px wide.
    unsure = uniform(tmp_path / "a.tif", 1, (32, 2080), strength=1000)
    sure = uniform(tmp_path / "b.tif", 2, (32, 64), transform=UTM @ Affine.translation(2030, 16))
    result = mosaic(unsure, sure)

    expected = np.zeros((48, 2094), np.uint8)
    expected[:32, :2080], expected[16:, 2030:] = 1, 2
    with rasterio.open(tmp_path / "all.tif") as raster:
        assert (raster.transform, raster.crs) == (UTM, "EPSG:32618")
        assert np.array_equal(raster.read(1), expected)
    # The softmax of logits 2, 1, 1 and of 6, 1, 1.
    assert np.array_equal(read_map(tmp_path / "all.confidence.tif"), np.array([0, 58, 99])[expected])
    hectares = [(32 * 2080 - 16 * 50) / 100, 32 * 64 / 100, 0]
    assert [row["hectares"] for row in result["classes"]] == pytest.approx(hectares, rel=1e-3)
    assert cog_validate(tmp_path / "all.tif", quiet=True)[0]
    assert mosaic(sure, unsure)["outcome"] == "unchanged"
    assert mosaic(unsure)["outcome"] == "mapped"
    assert read_map(tmp_path / "all.tif").shape == (32, 2080)


def test_real_clouds_are_filled_from_another_date(geoinfer, shared, tmp_path):
    geoinfer("batch", shared("scenes") / "ireland", "-o", tmp_path, "--mosaic", tmp_path / "all.tif")
    (clear, cloudy), (first, second) = (
        [read_map(tmp_path / f"{day}.map{layer}.tif") for day in ("2017-09-21", "2017-10-08")]
        for layer in ("", ".confidence")
    )
    assert ((cloudy == 0) & (clear > 0)).mean() > 0.05
    assert np.array_equal(read_map(tmp_path / "all.tif"), np.where(second > first, cloudy, clear))
    times = json.loads((tmp_path / "all.json").read_text())["properties"]
    assert (times["start_datetime"][:10], times["end_datetime"][:10]) == ("2017-09-21", "2017-10-08")


@pytest.mark.parametrize(
    ("meridian", "latitude", "west", "east"), [(12, 60, 32632, 32633), (180, -17, 32760, 32701)]
)
def test_ground_keeps_its_class_across_zones(mosaic, tmp_path, meridian, latitude, west, east):
    """Both scenes show the same stripes of latitude, and reach across the border of their zones."""

    def stripes(latitudes):
        return ((latitudes - latitude) // 0.003 % 3 + 1).astype(int)

    scenes, offset = [], 0.006 / np.cos(np.radians(latitude))
    for epsg, longitude in ((west, meridian - offset), (east, meridian + offset)):
        place = around(longitude, latitude, epsg, side=192)
        x, y = place["transform"] @ tuple(np.meshgrid(np.arange(192) + 0.5, np.arange(192) + 0.5))
        _, latitudes = Transformer.from_crs(epsg, 4326, always_xy=True).transform(x, y)
        scenes.append(write_scene(tmp_path / f"{epsg}.tif", painted(stripes(latitudes)), **place))
    result = mosaic(*scenes)

    # 33 m to either side of each stripe's edge, all the way across.
    near_edges = np.add.outer(np.arange(-2, 3) * 0.003, [-0.0003, 0.0003]).ravel()
    longitudes, latitudes = (
        axis.ravel()
        for axis in np.meshgrid(np.linspace(-2, 2, 21) * offset + meridian, near_edges + latitude)
    )
    assert np.array_equal(classes_at(tmp_path / "all.tif", longitudes, latitudes), stripes(latitudes))
    # Two squares of 1,920 m whose centres are 1,336 m apart.
    assert sum(row["hectares"] for row in result["classes"]) == pytest.approx(
        1920 * (1920 + 1336) / 1e4, rel=0.02
    )
    bbox = json.loads((tmp_path / "all.json").read_text())["bbox"]
    assert (bbox[2] - bbox[0]) % 360 < 0.1


def test_coarse_rotated_and_geographic_maps_join_at_the_finest_size(mosaic, tmp_path):
    coarse = uniform(tmp_path / "a.tif", 1, (80, 80), **around(-75, 36, 32618, size=20, side=80))
    place = around(-74.98, 36, 32618)
    turned = uniform(tmp_path / "b.tif", 2, transform=place["transform"] @ Affine.rotation(42, (32, 32)))
    degrees = uniform(
        tmp_path / "c.tif", 3, crs="EPSG:4326", transform=Affine(2e-4, 0, -75.01, 0, -2e-4, 36.03)
    )
    result = mosaic(coarse, turned, degrees, "--vector", tmp_path / "all.gpkg")

    found = classes_at(tmp_path / "all.tif", [-75, -74.98, -75.004, -74.98], [36, 36, 36.024, 36.024])
    assert found.tolist() == [1, 2, 3, 0]
    with rasterio.open(tmp_path / "all.tif") as raster:
        assert raster.res == (10, 10)
    hectares = [256, 40.96, (64 * 2e-4) ** 2 * 110_960 * 90_135 / 1e4]
    assert [row["hectares"] for row in result["classes"]] == pytest.approx(hectares, rel=0.02)
    assert (tmp_path / "all.gpkg").exists()


def test_maps_that_cannot_be_joined_are_kept_and_the_cause_is_named(mosaic, tmp_path):
    here = uniform(tmp_path / "here.tif", 1)
    far = uniform(tmp_path / "far.tif", 1, **around(-70, 45, 32619))
    nowhere = uniform(tmp_path / "nowhere.tif", 1, crs=None, transform=None)
    assert "lie far apart" in mosaic(here, far, status=1)["error"]
    assert "nowhere.map.tif has no georeferencing" in mosaic(here, nowhere, status=1)["error"]
    assert not (tmp_path / "all.tif").exists() and (tmp_path / "maps" / "far.map.tif").exists()
    assert json.loads((tmp_path / "maps" / "nowhere.map.json").read_text())["geometry"] is None


def test_maps_with_different_classes_are_refused(geoinfer, toy, tmp_path):
    from geoinfer.errors import OutputError
    from geoinfer.maps.mosaic import mosaic_source

    scene, other = uniform(tmp_path / "a.tif", 1), dense_model(tmp_path / "m.onnx", classes=["x", "y", "z"])
    geoinfer("classify", scene, *toy, "--confidence", "-o", tmp_path / "1.tif")
    geoinfer("classify", scene, *toy, "--confidence", "-o", tmp_path / "2.tif", "--model", other)
    with pytest.raises(OutputError, match="different classes"):
        mosaic_source([tmp_path / "1.tif", tmp_path / "2.tif"], tmp_path / "all.tif")


@given(st.floats(-180, 180), st.floats(-70, 70), st.lists(st.floats(-25, 25), min_size=1, max_size=4))
def test_the_grid_holds_every_map_at_its_own_size(longitude, latitude, offsets):
    grids = []
    for own in (longitude + np.array([0, *offsets]) + 180) % 360 - 180:
        place = around(
            own, latitude, (32601 if latitude > 0 else 32701) + int(own + 180) // 6 % 60, side=10_980
        )
        grids.append(Grid(10_980, 10_980, place["transform"], CRS.from_string(place["crs"])))
    joined = mosaic_grid(grids)

    assert joined.pixel_area(joined.box) == pytest.approx(100, rel=0.02)
    assert joined.width < 50 * 11_200 + 20_000
    for grid in grids:
        corners = grid.transform @ (np.array([0, 0, 1, 1]) * 10_980, np.array([0, 1, 0, 1]) * 10_980)
        columns, rows = ~joined.transform @ Transformer.from_crs(
            grid.crs, joined.crs, always_xy=True
        ).transform(*corners)
        assert -0.01 < columns.min() < columns.max() < joined.width + 0.01
        assert -0.01 < rows.min() < rows.max() < joined.height + 0.01
