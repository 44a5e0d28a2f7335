"""Users' labels land on the right pixels and keep their codes."""

import re
import shlex

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from click.testing import CliRunner
from pyproj import Transformer
from rasterio.crs import CRS
from rasterio.rio.main import main_group as rio
from scipy.io import savemat

from geoinfer.errors import GeoinferError
from geoinfer.grid import Box, Grid
from geoinfer.labels import read_labels
from trust_files import write_classes

GRID = Grid(20, 30, Affine(10, 0, 500_000, 0, -10, 5_000_200), CRS.from_epsg(32633))
PLAIN = Grid(20, 30, Affine.identity(), None)


def cover(top, left, bottom, right):
    return shapely.box(
        500_000 + 10 * left, 5_000_200 - 10 * bottom, 500_000 + 10 * right, 5_000_200 - 10 * top
    )


def vector(path, shapes, crs=32633, **columns):
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=32633).to_crs(crs).to_file(path)
    return path


def raster(path, codes, transform=GRID.transform, crs=GRID.crs, nodata=None):
    shape = {"height": codes.shape[0], "width": codes.shape[1], "count": 1, "dtype": codes.dtype}
    with rasterio.open(path, "w", crs=crs, transform=transform, nodata=nodata, **shape) as file:
        file.write(codes, 1)
    return path


def codes_of(labels, box=GRID.box):
    return np.array([*(entry.code for entry in labels.classes), 0])[labels.read(box)]


@pytest.mark.parametrize(("name", "crs"), [("a.gpkg", 32633), ("a.geojson", 4326), ("a.fgb", 3857)])
def test_polygons_and_points_in_any_crs(tmp_path, name, crs):
    shapes = [
        cover(4, 5, 6, 7),
        cover(2, 3, 10, 12),
        cover(15, 20, 16, 21).centroid,
        cover(0, 0, 1, 1),
        cover(50, 0, 60, 9),
    ]
    labels = read_labels(
        vector(tmp_path / name, shapes, crs, Class=[40, 10, 95, None, 7], note=list("abcde")), GRID
    )
    expected = np.zeros(GRID.shape)
    expected[2:10, 3:12], expected[4:6, 5:7], expected[15, 20] = 10, 40, 95
    assert [entry.name for entry in labels.classes] == ["10", "40", "95"]
    np.testing.assert_array_equal(codes_of(labels), expected)
    np.testing.assert_array_equal(codes_of(labels, Box(5, 6, 17, 23)), expected[5:17, 6:23])


def test_points_in_a_csv_file(tmp_path):
    longitude, latitude = Transformer.from_crs(32633, 4326, always_xy=True).transform(500_075, 5_000_165)
    (tmp_path / "a.csv").write_text(f"Latitude,Longitude,class\n{latitude},{longitude},Forêt\n", "utf-8-sig")
    labels = read_labels(tmp_path / "a.csv", GRID)
    assert labels.classes[0].name == "Forêt"
    assert np.argwhere(codes_of(labels)).tolist() == [[3, 7]]


@pytest.mark.parametrize(
    ("values", "legend"),
    [
        (["water ", "Forest", "water"], {"Forest": 1, "water": 2}),
        (["10", "09", "9.0"], {"9": 9, "10": 10}),
        ([0, 1, 1], {"0": 255, "1": 1}),
        ([311, 112, 512], {"112": 1, "311": 2, "512": 3}),
    ],
)
def test_names_and_codes(tmp_path, values, legend):
    path = vector(tmp_path / "a.gpkg", [cover(row, 0, row + 1, 5) for row in range(3)], kind=values)
    assert {entry.name: entry.code for entry in read_labels(path, GRID).classes} == legend


@pytest.mark.parametrize(
    ("top", "columns", "field", "message"),
    [
        (0, {"a": [1, 2], "b": [1, 2]}, None, "--label-field as one of: a, b"),
        (0, {"a": [1, 2]}, "crop", "no field crop"),
        (0, {"a": ["Water", "water"]}, None, "Spell each class one way"),
        (0, {"a": ["", " "]}, None, "is empty"),
        (900, {"a": [1, 2]}, None, "Nothing in .* lies on the scene"),
    ],
)
def test_unusable_vectors_name_the_cause(tmp_path, top, columns, field, message):
    path = vector(tmp_path / "a.gpkg", [cover(top, 0, top + 2, 2)] * 2, **columns)
    with pytest.raises(GeoinferError, match=message):
        read_labels(path, GRID, field)


def test_a_coarser_raster_in_another_crs_that_covers_part_of_the_scene(tmp_path):
    # The southern zone differs from the northern one by its false northing alone.
    place = Affine(20, 0, 500_040, 0, -20, 15_000_180)
    path = raster(tmp_path / "a.tif", np.array([[3, 0], [200, 3]], np.uint8), place, CRS.from_epsg(32733))
    expected = np.zeros(GRID.shape)
    expected[2:4, 4:6], expected[4:6, 4:6], expected[4:6, 6:8] = 3, 200, 3
    np.testing.assert_array_equal(codes_of(read_labels(path, GRID)), expected)


@pytest.mark.parametrize(("kind", "nodata"), [("uint8", 255), ("float32", np.nan), ("int16", -9999)])
def test_zero_beside_another_nodata_is_refused_and_both_remedies_work(
    geoinfer, tmp_path, monkeypatch, kind, nodata
):
    monkeypatch.chdir(tmp_path)
    write_classes("map.tif", [[1, 2, 2, 2]], ["water", "crop"], crs=GRID.crs, transform=GRID.transform)
    raster("my labels.tif", np.array([[0, 2, 2, nodata]], kind), nodata=nodata)

    def matrix(reference):
        return geoinfer("assess", "map.tif", "--reference", reference, "--json").json["error_matrix"]

    message = geoinfer("assess", "map.tif", "--reference", "my labels.tif", status=1).stderr
    assert f"nodata value is {nodata}, so 0 may be a class or no label" in message
    for remedy in re.findall(r"^  rio (.*)", message.replace('"NAME"', '"water"'), re.MULTILINE):
        assert CliRunner().invoke(rio, shlex.split(remedy)).exit_code == 0
        if "COPY.tif" in remedy:
            assert matrix("COPY.tif") == [[0, 0], [0, 2]]
    assert matrix("my labels.tif") == [[1, 0], [0, 2]]


@pytest.mark.parametrize("name", ["a.npy", "a.mat", "a.png"])
def test_arrays_without_georeferencing(tmp_path, name):
    codes = np.random.default_rng(0).choice(np.array([0, 2, 16], np.uint8), PLAIN.shape)
    np.save(tmp_path / "a.npy", codes)
    savemat(tmp_path / "a.mat", {"gt": codes, "classes": 2})
    raster(tmp_path / "a.png", codes, None, None)
    np.testing.assert_array_equal(codes_of(read_labels(tmp_path / name, PLAIN)), codes)
    with pytest.raises(GeoinferError):
        read_labels(tmp_path / name, Grid(30, 20, Affine.identity(), None))


@pytest.mark.parametrize("name", ["a.npy", "a.mat", "a.tif", "a.gpkg", "a.csv"])
@pytest.mark.parametrize("content", [b"", b"\xff not what its name says" * 20])
def test_broken_files_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GeoinferError, match=name):
        read_labels(tmp_path / name, GRID)


def test_measurements_and_pickles_are_not_labels(tmp_path):
    with pytest.raises(GeoinferError, match="does not hold class codes"):
        read_labels(raster(tmp_path / "a.tif", np.array([[0.5, 1]], np.float32)), GRID)
    np.save(tmp_path / "a.npy", np.full(PLAIN.shape, None))
    with pytest.raises(GeoinferError, match="plain array"):
        read_labels(tmp_path / "a.npy", PLAIN)
