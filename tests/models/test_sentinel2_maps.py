"""The shipped default model on real scenes. Of these, `arid`, `snow` and the 60 m sample trained it."""

import itertools

import numpy as np
import pytest
import rasterio

import land_groups as land

# Beside each target that the model misses stands a floor, which keeps it from getting worse.
UNMET = pytest.mark.xfail(reason="a target that the shipped model misses: see docs/models.md", strict=True)
CLEAR = ["slovenia/2015-08-30", "spain/2020-01-28", "spain/2021-07-21", "clouds/clear"] + [
    f"levels/{place}_{level}" for place in ("town", "arid", "snow") for level in ("L1C", "L2A")
]


@pytest.fixture(scope="module")
def classify(geoinfer, tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("maps"), itertools.count()

    def run(scene):
        path = folder / f"{next(numbers)}.tif"
        geoinfer("classify", scene, "-o", path)
        return land.read_band(path)

    return run


@pytest.fixture(scope="module")
def maps(classify, shared):
    return {name: classify(shared("scenes") / f"{name}.tif") for name in CLEAR}


@pytest.fixture(scope="module")
def cover(shared, sample):
    """Dynamic World's labels under the sample, which is cut from the Virginia scene."""
    with rasterio.open(sample) as scene, rasterio.open(shared("pixel_labels") / "virginia.tif") as labels:
        return labels.read(1, window=labels.window(*scene.bounds).round_offsets().round_lengths())


@pytest.fixture(scope="module")
def sample_map(classify, sample):
    return classify(sample)


def agreement(classes, cover):
    return np.mean(list(land.recalls(classes, cover).values()))


def rewritten(source, path, bands):
    with rasterio.open(source) as scene:
        pixels = scene.read([scene.descriptions.index(name) + 1 for name in bands])
        with rasterio.open(path, "w", **scene.meta | {"count": len(bands)}) as copy:
            copy.write(pixels)
            copy.descriptions = bands
    return path


def test_virginia_agrees_with_dynamic_world(sample_map, cover):
    assert agreement(sample_map, cover) >= 0.85
    assert (sample_map == 0).mean() <= 0.01


def test_the_sea_is_water_and_the_beach_is_not_built(sample_map, cover):
    groups = land.groups(sample_map)
    assert (groups[-200:, -80:] == land.WATER).mean() >= 0.995
    assert (groups[land.beach(cover)] == land.BUILT).mean() < 0.05


@pytest.mark.parametrize(("extra", "least"), [((), 0.75), (("B08",), 0.85), (("B8A", "B11", "B12"), 0.85)])
def test_fewer_bands_still_give_a_map(classify, sample, sample_map, cover, tmp_path, extra, least):
    found = agreement(
        classify(rewritten(sample, tmp_path / "s.tif", bands=("B02", "B03", "B04", *extra))), cover
    )
    assert found >= least
    if not extra:
        assert agreement(sample_map, cover) > found + 0.01


def test_a_cloud_shadow_is_not_water(classify, shared, tmp_path):
    """On a real shadow: ESA's class 3 in the 60 m sample, away from the lake that it also covers."""
    source = shared("cloud_samples") / "l2a_60m.tif"
    with rasterio.open(source) as raster:
        bands, shaded_land = raster.descriptions[:-1], (raster.read(10) == 3) & (raster.read(7) > 500)
    with rasterio.open(rewritten(source, tmp_path / "s.tif", bands=bands), "r+") as copy:
        copy.transform = copy.transform @ rasterio.Affine.scale(1 / 6)
    assert (land.groups(classify(tmp_path / "s.tif"))[shaded_land] == land.WATER).mean() < 0.05


def test_slovenia_matches_the_official_land_use(maps, shared):
    forest, grass = land.slovenia_shares(maps["slovenia/2015-08-30"], shared("scenes") / "slovenia")
    assert forest >= 0.95
    assert grass >= 0.6


@pytest.mark.parametrize("least", [0.91, pytest.param(0.92, marks=UNMET)])
def test_l1c_and_l2a_give_one_map(maps, least):
    assert (land.groups(maps["levels/town_L1C"]) == land.groups(maps["levels/town_L2A"])).mean() >= least


@pytest.mark.parametrize("date", ["2020-01-28", "2021-07-21"])
def test_the_reservoir_is_water_muddy_or_clear(maps, shared, date):
    reservoir = land.spain_reservoir(shared("scenes") / "spain")
    assert (land.groups(maps[f"spain/{date}"])[reservoir] == land.WATER).mean() >= 0.97


def test_overcast_is_nodata(classify, shared):
    assert (classify(shared("scenes") / "slovenia/2015-08-20.tif") == 0).mean() >= 0.95


@pytest.mark.parametrize("name", CLEAR)
def test_clear_scenes_have_no_cloud(maps, name):
    assert (maps[name] == 0).mean() <= 0.01


@pytest.mark.parametrize("level", ["L1C", "L2A"])
def test_snow_is_other(maps, level):
    assert (maps[f"levels/snow_{level}"] == land.OTHER).mean() >= 0.9


@pytest.fixture(scope="module")
def retention(geoinfer, shared, tmp_path_factory):
    chips, page = shared("eurosat_ms") / "val", tmp_path_factory.mktemp("robustness") / "report.html"
    [model] = geoinfer("robustness", chips, "--model", "sentinel2", "-o", page, "--json").json["models"]
    return {family: figures["retention"] for family, figures in model["corruptions"].items()}


@pytest.mark.parametrize(
    ("family", "least"),
    [
        ("drift", 0.97),
        ("mask", 0.97),
        ("kdrop", 0.97),
        ("cs2c", 0.95),
        pytest.param("cs2c", 0.97, marks=UNMET),
    ],
)
def test_corruptions_cost_little(retention, family, least):
    assert retention[family] >= least


def test_confidence_is_calibrated(geoinfer, shared):
    report = geoinfer("evaluate", "sentinel2", shared("eurosat_rgb") / "val", "--json").json
    assert report["calibration_error"] <= 0.05
