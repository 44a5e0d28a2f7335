import csv

import geopandas
import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import geoinfer as api
from geoinfer.quality.accuracy.sampling import allocate
from trust_files import AWKWARD, write_classes

NAMES = ["Forest", "Water", "Town"]


@pytest.fixture(scope="module")
def classes():
    """Larger than one tile: 70% forest, 25% water, 1% town, the rest nodata."""
    return np.random.default_rng(0).choice(4, (700, 1100), p=[0.04, 0.7, 0.25, 0.01])


def pixels_of(points, path):
    with rasterio.open(path) as raster:
        points = points.to_crs(raster.crs) if raster.crs else points
        columns, rows = ~raster.transform @ (points.geometry.x.to_numpy(), points.geometry.y.to_numpy())
    np.testing.assert_allclose([rows % 1, columns % 1], 0.5, atol=0.01)
    return rows.astype(int), columns.astype(int)


def test_points_are_a_stratified_random_sample(geoinfer, classes, tmp_path):
    path = write_classes(tmp_path / "map.tif", classes, NAMES)
    geoinfer("sample", path, "-o", tmp_path / "points.gpkg", "-n", 2000)
    points = geopandas.read_file(tmp_path / "points.gpkg")
    rows, columns = pixels_of(points, path)
    assert [NAMES[code - 1] for code in classes[rows, columns]] == points["map_class"].tolist()
    assert len(set(zip(rows, columns, strict=True))) == 2000
    assert np.bincount(classes[rows, columns]).tolist() == pytest.approx([0, 1437, 513, 50], abs=3)
    assert stats.chisquare(np.histogram2d(rows, columns, 5, [[0, 700], [0, 1100]])[0].ravel()).pvalue > 0.01
    assert points["map_class"][:100].nunique() > 1


def test_the_seed_decides(classes, tmp_path):
    path = write_classes(tmp_path / "map.tif", classes, NAMES)
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        api.sample(path, tmp_path / f"{name}.csv", 30, seed=seed)
    assert (
        (tmp_path / "a.csv").read_text()
        == (tmp_path / "b.csv").read_text()
        != (tmp_path / "c.csv").read_text()
    )


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp"])
def test_each_format_places_points_on_a_rotated_map(geoinfer, classes, tmp_path, suffix):
    turned = Affine.translation(500_000, 4e6) @ Affine.rotation(42) @ Affine.scale(10, -10)
    path = write_classes(tmp_path / "map.tif", classes[:50, :50], AWKWARD, crs="EPSG:32618", transform=turned)
    geoinfer("sample", path, "-o", tmp_path / f"points{suffix}", "-n", 30)
    points = geopandas.read_file(tmp_path / f"points{suffix}")
    assert [AWKWARD[code - 1] for code in classes[pixels_of(points, path)]] == points["map_class"].tolist()


@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}])
def test_no_csv_cell_is_a_formula_and_the_names_come_back(geoinfer, classes, tmp_path, place):
    path, table = (
        write_classes(tmp_path / "map.tif", classes[:50, :50], AWKWARD, **place),
        tmp_path / "points.csv",
    )
    geoinfer("sample", path, "-o", table, "-n", 30)
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert {row["map_class"] for row in csv.DictReader(file)} == {
            AWKWARD[0],
            "'" + AWKWARD[1],
            AWKWARD[2],
        }
    result = geoinfer("assess", path, "--reference", table, "--label-field", "map_class", "--json").json
    assert (result["design"], result["overall_accuracy"]) == ("stratified", 1)
    assert "Fill in" in geoinfer("assess", path, "--reference", table, status=1).stderr


@given(st.lists(st.integers(1, 10**4) | st.integers(1, 5), min_size=1, max_size=12), st.integers(24, 600))
def test_allocation_spends_every_point_and_no_more_than_a_class_has(pixels, count):
    points = allocate(pixels, count)
    assert sum(points) == min(count, sum(pixels))
    assert all(min(2, size) <= drawn <= size for drawn, size in zip(points, pixels, strict=True))


@pytest.mark.parametrize(
    ("pixels", "names", "options", "cause"),
    [
        ([[1, 2, 3]] * 4, NAMES, ["-n", 5], "between 6 and"),
        ([[0, 0]], NAMES, [], "is empty"),
        ([[1, 7]], NAMES, [], "code 7"),
        ([[1, 2]], None, [], "not a class map"),
        ([[1, 2]], NAMES, ["-o", "points.xlsx"], ".gpkg"),
    ],
)
def test_refusals(geoinfer, tmp_path, monkeypatch, pixels, names, options, cause):
    monkeypatch.chdir(tmp_path)
    path = write_classes(tmp_path / "map.tif", pixels, names)
    assert cause in geoinfer("sample", path, *options, status=1).stderr
    assert list(tmp_path.iterdir()) == [path]


def test_labelled_points_are_never_replaced_unasked(geoinfer, classes, tmp_path):
    path, points = write_classes(tmp_path / "map.tif", classes[:20], NAMES), tmp_path / "points.gpkg"
    points.write_text("a week of labelling")
    assert "--overwrite" in geoinfer("sample", path, "-o", points, status=1).stderr
    assert points.read_text() == "a week of labelling"
