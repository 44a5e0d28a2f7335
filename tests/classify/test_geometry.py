"""Turned grids, other pixel sizes and projections, and areas of interest."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Geod, Transformer

from toys import PLAIN, UTM, dense_model, painted, write_scene

HEIGHT, WIDTH = 201, 263


@pytest.fixture(scope="module")
def crop(real):
    pixels, names = real
    return pixels[:, 150 : 150 + HEIGHT, 150 : 150 + WIDTH], names


@pytest.mark.parametrize(
    ("store", "placement"),
    [
        (lambda array: array[..., ::-1, :], Affine(1, 0, 0, 0, -1, HEIGHT)),
        (lambda array: np.rot90(array, 1, axes=(-2, -1)), Affine(0, -1, WIDTH, 1, 0, 0)),
        (lambda array: np.rot90(array, 2, axes=(-2, -1)), Affine(-1, 0, WIDTH, 0, -1, HEIGHT)),
        (lambda array: np.rot90(array, 3, axes=(-2, -1)), Affine(0, 1, 0, -1, 0, HEIGHT)),
    ],
    ids=["south-up", "90", "180", "270"],
)
def test_a_turned_grid_has_the_same_class_at_the_same_place(mapped, crop, store, placement):
    pixels, names = crop
    upright = mapped(pixels, "sentinel2", **names)
    turned = mapped(store(pixels), "sentinel2", "--tile-size", 100, transform=UTM @ placement, **names)
    assert np.array_equal(turned, store(upright))
    with rasterio.open(mapped.path) as raster:
        assert raster.transform == UTM @ placement


def test_a_grid_rotated_by_42_degrees_keeps_its_place(mapped, toy_models):
    transform = UTM @ Affine.rotation(42)
    rows, columns = np.indices((100, 140)) + 0.5
    eastings = (transform @ (columns, rows))[0] - 500_300
    classes = mapped(painted(np.where(eastings < 0, 1, 2)), toy_models["dense"], transform=transform)
    assert (classes[eastings < -30] == 1).all()
    assert (classes[eastings > 30] == 2).all()
    with rasterio.open(mapped.path) as raster:
        assert raster.transform == transform


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(9e-5, 0, 10, 0, -9e-5, 60)),
        ("EPSG:3857", Affine(20, 0, 1_113_195, 0, -20, 8_399_738)),
        ("EPSG:2263", Affine(32.8, 0, 1_000_000, 0, -32.8, 200_000)),
    ],
    ids=["degrees", "mercator", "feet"],
)
def test_sizes_and_areas_are_those_on_the_ground(mapped, toy_models, tmp_path, crs, transform):
    vector = tmp_path / "polygons.gpkg"
    mapped(
        painted(np.ones((200, 300))), toy_models["dense"], "--vector", vector, crs=crs, transform=transform
    )
    corners = [transform @ corner for corner in [(0, 0), (0, 200), (300, 200), (300, 0)]]
    longitudes, latitudes = Transformer.from_crs(crs, 4326, always_xy=True).transform(*np.transpose(corners))
    earth = Geod(ellps="WGS84")
    hectares = abs(earth.polygon_area_perimeter(longitudes, latitudes)[0]) / 1e4
    down, across = earth.line_lengths(longitudes[:3], latitudes[:3])
    assert mapped.summary["pixel_size"] == pytest.approx([down / 200, across / 300], rel=1e-3)
    assert mapped.summary["classes"][0]["hectares"] == pytest.approx(hectares, rel=1e-4)
    assert geopandas.read_file(vector)["area_ha"].tolist() == pytest.approx([hectares], rel=1e-4)


def test_pixels_twice_as_fine_give_the_same_map_on_their_own_grid(mapped, crop):
    pixels, names = crop
    native = mapped(pixels, "sentinel2", **names)
    fine = mapped(pixels.repeat(2, 1).repeat(2, 2), "sentinel2", transform=UTM @ Affine.scale(0.5), **names)
    assert mapped.summary["resampled_to"] == 10
    assert (fine == native.repeat(2, 0).repeat(2, 1)).mean() > 0.96


def test_pixels_twice_as_coarse_are_enlarged_for_the_model(mapped, toy_models):
    # Stripes of 40 m fill the model's cells when enlarged, and cancel out within them if not.
    truth = np.tile([1, 1, 1, 1, 2, 2, 2, 2], (20, 6))
    classes = mapped(painted(truth), toy_models["dense"], transform=UTM @ Affine.scale(2))
    assert mapped.summary["resampled_to"] == 10
    assert np.array_equal(classes, truth)


@pytest.mark.parametrize("size", [0.3, 60])
def test_a_size_too_far_off_is_refused(geoinfer, toy_models, tmp_path, size):
    scene = write_scene(tmp_path / "s.tif", painted(np.ones((9, 9))), transform=UTM @ Affine.scale(size / 10))
    command = ("classify", scene, "-o", tmp_path / "m.tif", "--model", toy_models["dense"], *PLAIN)
    assert f"pixels of {size:g} x {size:g} m" in geoinfer(*command, status=1).stderr
    geoinfer(*command, "--pixel-size", 10)


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", 4326), ("a.shp", 3857), ("a.gpkg", 32618)])
def test_an_aoi_gives_that_part_of_the_whole_map(mapped, crop, tmp_path, name, crs):
    pixels, names = crop
    whole = mapped(pixels, "sentinel2", **names)
    triangle = shapely.Polygon([UTM @ corner for corner in [(40.2, 30.1), (199.9, 50.3), (90.4, 170.8)]])
    far_away = shapely.box(100_000, 2_000_000, 110_000, 2_010_000)
    geopandas.GeoSeries([triangle, far_away], crs=32618).to_crs(crs).to_file(tmp_path / name)
    part = mapped(pixels, "sentinel2", "--aoi", tmp_path / name, "--tile-size", 50, **names)
    rows, columns = np.indices(whole.shape) + 0.5
    expected = (whole * shapely.contains_xy(triangle, *(UTM @ (columns, rows))))[30:171, 40:200]
    assert part.shape == expected.shape
    assert np.count_nonzero(part != expected) <= 5  # edges bend a little between projections
    with rasterio.open(mapped.path) as raster:
        assert raster.transform == UTM @ Affine.translation(40, 30)


def test_bounds_are_the_scenes_units_or_degrees(mapped, crop):
    pixels, names = crop
    whole = mapped(pixels, "sentinel2", **names)
    bounds = (500_130, 3_999_000, 501_000, 3_999_790)
    assert np.array_equal(mapped(pixels, "sentinel2", "--bounds", *bounds, **names), whole[21:100, 13:100])
    degrees = Transformer.from_crs(32618, 4326, always_xy=True).transform_bounds(*bounds)
    assert np.count_nonzero(mapped(pixels, "sentinel2", "--bounds", *degrees, **names)) == 79 * 87


def test_bounds_read_only_what_they_need(geoinfer, toy_models, tmp_path):
    layout = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate"}
    scene = write_scene(tmp_path / "s.tif", painted(np.ones((3072, 3072))), **layout)
    with rasterio.open(scene) as raster:
        offset = int(raster.get_tag_item("BLOCK_OFFSET_7_11", "TIFF", 1))
    with scene.open("r+b") as file:
        file.seek(offset)
        file.write(b"damaged")
    command = ("classify", scene, "-o", tmp_path / "m.tif", "--model", toy_models["dense"], *PLAIN)
    geoinfer(*command, status=1)
    geoinfer(*command, "--bounds", 500_000, 3_999_000, 501_000, 4_000_000)


@pytest.mark.parametrize(
    ("geometry", "crs", "cause"),
    [
        (shapely.box(10, 50, 11, 51), 4326, "lies outside"),
        (shapely.Point(500_100, 3_999_900), 32618, "no polygons"),
        (shapely.box(500_000, 3_999_900, 500_100, 4_000_000), None, "no coordinate system"),
    ],
)
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_a_useless_aoi_is_named(geoinfer, sample, tmp_path, geometry, crs, cause):
    geopandas.GeoSeries([geometry], crs=crs).to_file(tmp_path / "aoi.shp")
    result = geoinfer("classify", sample, "-o", tmp_path / "m.tif", "--aoi", tmp_path / "aoi.shp", status=1)
    assert "aoi.shp" in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["p.gpkg", "p.geojson", "p.fgb", "p.shp"])
def test_polygons_have_names_no_seams_and_a_minimum_size(mapped, toy_models, tmp_path, name):
    truth = np.ones((120, 160), int)
    truth[:, 100:] = 2
    truth[40:52, 40:52] = 3
    options = (painted(truth), toy_models["dense"], "--tile-size", 32, "--vector", tmp_path / name)
    mapped(*options, "--min-area", 0.5)
    assert sorted(geopandas.read_file(tmp_path / name)["class"]) == ["blue", "green", "red"]
    mapped(*options, "--min-area", 2, "--overwrite")
    polygons = geopandas.read_file(tmp_path / name).sort_values("code")
    assert polygons["class"].tolist() == ["red", "green"]
    # On its central meridian UTM draws lengths at 0.9996 of the truth.
    assert polygons["area_ha"].tolist() == pytest.approx([120 / 0.9996**2, 72 / 0.9996**2], rel=1e-5)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(0.01, 0, 10, 0, -0.01, 70)),
        ("EPSG:4326", Affine(0.01, 0, 179.5, 0, 0.01, -18)),
        ("EPSG:3857", Affine(2000, 0, 1_113_195, 0, -2000, 8_399_738)),
        ("EPSG:32760", Affine(1000, 0, 780_000, 0, -1000, 8_118_320) @ Affine.rotation(30)),
        ("EPSG:3031", Affine(1000, 0, -48_000, 0, -1000, 40_000)),
    ],
    ids=["degrees", "south-up over 180", "mercator", "rotated over 180", "pole"],
)
def test_each_polygon_of_a_wide_map_has_its_geodesic_area(mapped, tmp_path, crs, transform):
    truth = np.random.default_rng(0).integers(0, 4, (10, 12)).repeat(8, axis=0).repeat(8, axis=1)
    model, vector = dense_model(tmp_path / "m.onnx", pixel_size=1000), tmp_path / "p.gpkg"
    mapped(painted(truth) * (truth > 0), model, "--vector", vector, crs=crs, transform=transform)
    polygons = geopandas.read_file(vector)
    outlines = polygons.geometry.map(lambda shape: shape.segmentize(abs(transform.a)))
    earth = Geod(ellps="WGS84")
    expected = [abs(earth.geometry_area_perimeter(shape)[0]) / 1e4 for shape in outlines.to_crs(4326)]
    assert len(polygons) > 10
    assert polygons["area_ha"].tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["p.gpkg", "p.geojson", "p.fgb", "p.shp"])
def test_a_map_without_classes_gives_a_file_without_polygons(mapped, tmp_path, name):
    classes = [
        {"name": label, "code": code, "colour": "#808080"} for code, label in enumerate(["cloud", "a", "b"])
    ]
    model = dense_model(tmp_path / "m.onnx", classes=classes)
    assert not mapped(painted(np.ones((8, 8))), model, "--vector", tmp_path / name).any()
    assert geopandas.read_file(tmp_path / name).empty


def test_small_patches_with_only_small_neighbours_become_one(mapped, toy_models, tmp_path):
    truth = np.where(np.arange(40) < 16, 1, 2)[None].repeat(20, axis=0)
    mapped(painted(truth), toy_models["dense"], "--vector", tmp_path / "p.gpkg", "--min-area", 6)
    polygons = geopandas.read_file(tmp_path / "p.gpkg")
    assert (polygons["class"].tolist(), polygons.area.tolist()) == (["green"], [80_000])
    mapped(painted(truth), toy_models["dense"], "--vector", tmp_path / "none.gpkg", "--min-area", 1e308)
    assert geopandas.read_file(tmp_path / "none.gpkg").empty


@pytest.mark.parametrize("name", ["wow!v.gpkg", "a;b.geojson", "done!/U.SHP"])
def test_polygons_go_to_the_very_name_given(mapped, toy_models, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    mapped(painted(np.ones((8, 8))), toy_models["dense"], "--vector", name)
    assert (tmp_path / name).stat().st_size > 0
    assert [file.name for file in tmp_path.iterdir()] == [name.split("/")[0]]


@pytest.mark.parametrize(
    "place",
    [
        {"transform": UTM @ Affine.scale(10)},
        {"crs": "EPSG:4326"},
        {"crs": 'LOCAL_CS["site",UNIT["metre",1]]'},
        {"transform": Affine(10, 0, 5e9, 0, -10, 4e6)},
    ],
    ids=["wrong size", "metres as degrees", "local", "off the projection"],
)
def test_a_stated_pixel_size_gives_the_areas(mapped, toy_models, tmp_path, place):
    vector = tmp_path / "p.gpkg"
    mapped(painted(np.ones((30, 40))), toy_models["dense"], "--pixel-size", 10, "--vector", vector, **place)
    assert mapped.summary["classes"][0]["hectares"] == pytest.approx(12)
    assert geopandas.read_file(vector)["area_ha"].tolist() == pytest.approx([12])


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32760", Affine(10, 0, 819_130, 0, -10, 8_118_320)),
        ("EPSG:4326", Affine(1e-4, 0, 179.997, 0, -1e-4, -17)),
    ],
)
def test_areas_and_polygons_across_the_antimeridian(mapped, toy_models, tmp_path, crs, transform):
    scene, place = (painted(np.ones((64, 64))), toy_models["dense"]), {"crs": crs, "transform": transform}
    rows, columns = np.indices((64, 64)) + 0.5
    longitudes, _ = Transformer.from_crs(crs, 4326, always_xy=True).transform(*(transform @ (columns, rows)))
    expected = np.count_nonzero(abs(longitudes % 360 - 180) < 0.001)
    assert expected > 1200
    halves = geopandas.GeoSeries(
        [shapely.box(179.999, -18, 180, -16), shapely.box(-180, -18, -179.999, -16)], crs=4326
    )
    halves.to_file(tmp_path / "a.gpkg")
    halves.to_crs(3857).to_file(tmp_path / "b.gpkg")
    for area in (
        ("--bounds", 179.999, -18, 180.001, -16),
        ("--bounds", 179.999, -18, -179.999, -16),
        ("--aoi", tmp_path / "a.gpkg"),
        ("--aoi", tmp_path / "b.gpkg", "--vector", tmp_path / "p.geojson"),
    ):
        assert np.count_nonzero(mapped(*scene, *area, **place)) == pytest.approx(expected, abs=3)
    parts = geopandas.read_file(tmp_path / "p.geojson").explode().bounds
    assert (parts.maxx - parts.minx).max() < 0.002
