"""The shipped aerial model, on chips and on real orthophotos."""

import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image

from geoinfer.models.model import SHIPPED_FOLDER
from toys import write_scene

HOMES = {"denseresidential", "mediumresidential", "sparseresidential"}


@pytest.fixture
def classify(geoinfer, tmp_path):
    """Maps a scene with no options, and gives each pixel's class name; nodata has none."""

    def run(scene):
        output = tmp_path / f"{scene.stem}.map.tif"
        geoinfer("classify", scene, "-o", output)
        with rasterio.open(output) as raster:
            names = json.loads(raster.tags()["CLASS_NAMES"])
            return np.array([names.get(str(code), "") for code in range(256)], object)[raster.read(1)]

    return run


def share(names, wanted):
    return np.isin(names, list(wanted)).mean()


def test_the_files_keep_to_their_size():
    sizes = [(SHIPPED_FOLDER / name).stat().st_size for name in ("aerial.onnx", "aerial.safetensors")]
    assert sum(sizes) < 17e6


def test_accuracy_holds_on_lossless_chips_at_half_the_resolution(geoinfer, shared, tmp_path):
    chips = shared("ucmerced") / "val"
    for path in chips.glob("*/*"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        Image.open(path).reduce(2).save(tmp_path / path.parent.name / f"{path.stem}.png", compress_level=1)
    full, reduced = (geoinfer("evaluate", "aerial", folder, "--json").json for folder in (chips, tmp_path))
    assert full["accuracy"] >= 0.98
    assert reduced["accuracy"] >= full["accuracy"] - 0.02


def test_a_chip_is_mapped_as_its_class(classify, shared):
    assert (classify(shared("ucmerced") / "val" / "beach" / "beach20.jpg") == "beach").all()


def test_joplin_has_homes_roads_shops_and_open_ground_where_the_eye_sees_them(classify, shared):
    """Places that the model gets right today. The manual lists those that it gets wrong."""
    names = classify(shared("scenes") / "aerial" / "joplin.tif")
    assert share(names[40:450, 20:300], HOMES) > 0.9
    assert share(names[1650:2000, 1500:2030], HOMES) > 0.8
    assert share(names[1530:1640, 20:170], {"parkinglot"}) > 0.5
    assert share(names[1550:2030, 520:820], {"buildings", "parkinglot"}) > 0.7
    assert share(names[520:570, 720:940], {"intersection", "freeway"}) > 0.5
    assert share(names[50:450, 370:450], {"Other"}) > 0.8


@pytest.mark.parametrize("name", ["naip_t1.tif", "naip_t2.tif"])
def test_naip_maps_fully_though_its_infrared_may_be_tagged_as_alpha(classify, shared, name):
    assert share(classify(shared("scenes") / "aerial" / name), {""}) == 0


def test_the_sample_has_woods_and_meadow(classify, aerial_sample):
    names = classify(aerial_sample)
    assert share(names[100:400, :120], {"Other", "chaparral"}) > 0.9
    assert share(names[50:750, 650:], {"forest"}) > 0.5


def test_open_sea_is_other(classify, sample, tmp_path):
    """Real water: the Atlantic in the Sentinel-2 sample, passed off as an orthophoto."""
    with rasterio.open(sample) as raster:
        sea = (raster.read((4, 3, 2))[:, -128:, -128:] // 12).clip(1, 255).astype(np.uint8)
    grid = Affine(0.6, 0, 5e5, 0, -0.6, 4e6)
    scene = write_scene(tmp_path / "sea.tif", sea, bands=("red", "green", "blue"), transform=grid)
    assert (classify(scene) == "Other").all()


def test_coarse_rgb_imagery_is_sent_to_fine_tuning(geoinfer, photo, tmp_path):
    pixels, grid = np.moveaxis(photo, -1, 0), Affine(2, 0, 5e5, 0, -2, 4e6)
    scene = write_scene(tmp_path / "spot.tif", pixels, bands=("red", "green", "blue"), transform=grid)
    assert "geoinfer train aerial" in geoinfer("classify", scene, "-o", tmp_path / "map.tif", status=1).stderr
