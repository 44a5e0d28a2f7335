"""Area-weighted accuracy and area from probability samples."""

import geopandas
import numpy as np
import pandas
import pyproj
import pytest
from affine import Affine

import geoinfer as api
from trust_files import EQUAL_AREA, Page, write_classes, write_rows

# Olofsson et al. 2014, doi:10.1016/j.rse.2014.02.015: counts, mapped pixels, user's, producer's, ha, margin.
OLOFSSON = {
    "Deforestation": ([66, 0, 5, 4], 200_000, 0.8800, 0.7487, 21_158, 6_158),
    "Forest gain": ([0, 55, 8, 12], 150_000, 0.7333, 0.8472, 11_686, 3_756),
    "Stable forest": ([1, 0, 153, 11], 3_200_000, 0.9273, 0.9345, 285_770, 15_510),
    "Stable non-forest": ([2, 1, 9, 313], 6_450_000, 0.9631, 0.9616, 581_386, 16_282),
}
NAMES = ["Forest", "Water", "Town"]


@pytest.fixture(scope="module")
def olofsson(tmp_path_factory):
    folder, sizes = tmp_path_factory.mktemp("olofsson"), [row[1] for row in OLOFSSON.values()]
    path = write_classes(folder / "map.tif", np.repeat([1, 2, 3, 4], sizes).reshape(2500, 4000), OLOFSSON)
    rows = [("x", "y", "class")]
    for start, (counts, *_) in zip(np.cumsum([0, *sizes]), OLOFSSON.values(), strict=False):
        for step, label in enumerate(np.repeat(list(OLOFSSON), counts)):
            row, column = divmod(start + 1999 * step, 4000)
            rows.append((*(EQUAL_AREA["transform"] @ (column + 0.5, row + 0.5)), label))
    return path, write_rows(folder / "points.csv", rows)


def test_the_worked_example_of_olofsson(geoinfer, olofsson, tmp_path):
    options = ("--reference", olofsson[1], "--design", "stratified", "-o", tmp_path / "r.html", "--json")
    result = geoinfer("assess", olofsson[0], *options).json
    assert (result["overall_accuracy"], result["overall_accuracy_margin"]) == pytest.approx(
        (0.9465, 0.0185), abs=5e-5
    )
    assert result["error_matrix"] == [row[0] for row in OLOFSSON.values()]
    for row, (counts, _, users, producers, hectares, margin) in zip(
        result["classes"], OLOFSSON.values(), strict=True
    ):
        assert (row["users_accuracy"], row["producers_accuracy"]) == pytest.approx(
            (users, producers), abs=5e-5
        )
        assert (row["hectares"], row["hectares_margin"]) == pytest.approx((hectares, margin), abs=1)
        assert row["users_accuracy_margin"] == pytest.approx(
            1.96 * (users * (1 - users) / (sum(counts) - 1)) ** 0.5, abs=1e-4
        )
    text = Page(tmp_path / "r.html").text
    assert "21,158 ± 6,158" in text and text.index("94.7% ± 1.8") < text.index("By class")


def test_the_margin_of_producers_accuracy_is_that_of_equation_7(olofsson):
    counts, pixels = (np.array([row[part] for row in OLOFSSON.values()]) for part in (0, 1))
    shares = counts / counts.sum(axis=1, keepdims=True)
    true = pixels @ shares
    producers = pixels * shares.diagonal() / true
    terms = pixels[:, None] ** 2 * shares * (1 - shares) / (counts.sum(axis=1, keepdims=True) - 1)
    variance = (terms * np.where(np.eye(4), 1 - producers, producers) ** 2).sum(axis=0) / true**2
    result = api.assess(*olofsson, design="stratified")
    assert [row["producers_accuracy_margin"] for row in result["classes"]] == pytest.approx(
        1.96 * variance**0.5, rel=1e-4
    )


def test_points_of_unknown_design_get_counts_and_the_reason(geoinfer, olofsson):
    result = geoinfer("assess", olofsson[0], "--reference", olofsson[1], "--json").json
    assert result["overall_accuracy"] == pytest.approx(0.9172, abs=5e-5) and result["design"] is None
    assert "--design" in result["why_no_estimates"] and result["classes"][0]["hectares"] is None
    assert "no estimates" in geoinfer("assess", olofsson[0], "--reference", olofsson[1]).stdout


def test_a_simple_random_sample_gives_the_binomial_interval(olofsson):
    result, right = api.assess(*olofsson, design="simple"), 587 / 640
    assert result["overall_accuracy"] == pytest.approx(right)
    assert result["overall_accuracy_margin"] == pytest.approx(
        1.96 * (right * (1 - right) / 639) ** 0.5, rel=1e-4
    )


@pytest.fixture
def ground(tmp_path):
    """The true classes, a map with a fifth of its pixels drawn anew, and a way to sample and label it."""
    rng = np.random.default_rng(0)
    true = rng.choice([1, 2, 3], (100, 100), p=[0.7, 0.25, 0.05])
    mapped = np.where(
        rng.random(true.shape) < 0.2, rng.choice([1, 2, 3], true.shape, p=[0.6, 0.3, 0.1]), true
    )
    path = write_classes(tmp_path / "map.tif", mapped, NAMES)

    def labelled(seed=0, count=300):
        api.sample(path, tmp_path / "points.gpkg", count, seed=seed, overwrite=True)
        points = geopandas.read_file(tmp_path / "points.gpkg")
        columns, rows = ~EQUAL_AREA["transform"] @ (points.geometry.x, points.geometry.y)
        return points.assign(reference=np.array(NAMES)[true[rows.astype(int), columns.astype(int)] - 1])

    def assess(points, against=path, **options):
        points.drop(columns="id").to_file(tmp_path / "labelled.geojson")
        return api.assess(against, tmp_path / "labelled.geojson", **options)

    return true, mapped, labelled, assess


def test_intervals_hold_the_truth_about_19_times_in_20(ground, tmp_path):
    true, mapped, labelled, assess = ground
    other = np.where(np.arange(100) < 30, 0, np.where(np.arange(100)[:, None] < 50, true, 1))
    other_path, hits = write_classes(tmp_path / "other.tif", other, NAMES), []
    for seed in range(25):
        points = labelled(seed)
        for classes, result in ((mapped, assess(points)), (other, assess(points, other_path))):
            on_map = classes > 0
            hits.append(
                abs(result["overall_accuracy"] - (classes == true)[on_map].mean())
                < result["overall_accuracy_margin"]
            )
            for code, row in enumerate(result["classes"], start=1):
                hits.append(
                    abs(row["hectares"] - 0.09 * (true[on_map] == code).sum()) < row["hectares_margin"]
                )
    assert 0.89 < np.mean(hits) < 0.995
    assert "another map" in result["notes"][0]


def test_a_sample_of_every_pixel_is_exact(ground):
    true, mapped, labelled, assess = ground
    result = assess(labelled(count=20_000), legend={"Water": "Forest", "Forest": ["Forest", "Water"]})
    assert result["overall_accuracy"] == pytest.approx(((true == 3) == (mapped == 3)).mean())
    assert result["overall_accuracy_margin"] == 0
    assert result["classes"][1]["hectares"] == pytest.approx(0.09 * (true == 3).sum(), rel=1e-4)


def test_unlabelled_and_added_points_change_no_estimate(ground):
    _, _, labelled, assess = ground
    points = labelled()
    expected = assess(points[:200])
    points.loc[200:, "reference"] = None
    added = points[:5].assign(stratum=None, reference="Town")
    result = assess(pandas.concat([points, added], ignore_index=True))
    assert result["overall_accuracy"] == expected["overall_accuracy"]
    assert result["left_out"] == {"without a label": 100} and "added" in result["notes"][0]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda points: points[points["map_class"] != "Town"], "Town"),
        (lambda points: points.set_geometry(points.translate(60)), "moved"),
        (lambda points: pandas.concat([points, points[:1]], ignore_index=True), "repeat"),
    ],
)
def test_a_spoilt_sample_gets_no_estimates(ground, spoil, reason):
    _, _, labelled, assess = ground
    result = assess(spoil(labelled()))
    assert result["design"] is None and reason in result["why_no_estimates"]


def test_areas_in_degrees_are_true_areas(tmp_path):
    place = {"crs": "EPSG:4326", "transform": Affine(0.001, 0, 10, 0, -0.001, 61)}
    path = write_classes(tmp_path / "map.tif", np.ones((1024, 100)), NAMES, **place)
    api.sample(path, tmp_path / "points.csv", 50)
    [row] = api.assess(path, tmp_path / "points.csv", label_field="map_class")["classes"]
    area, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(
        [10, 10.1, 10.1, 10], [59.976, 59.976, 61, 61]
    )
    assert row["hectares"] == pytest.approx(area / 10_000, rel=1e-3)
