"""The files of a map."""

import hashlib
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image
from rio_cogeo import cog_validate

from geoinfer.models.model import SHIPPED_FOLDER
from toys import PLAIN, dense_model, painted, read_map, write_scene


@pytest.fixture(scope="module")
def sample_map(geoinfer, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample_map")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        summary = geoinfer("classify", sample, "--confidence", "--json").json
    return folder / "sentinel2.map.tif", summary


def test_the_default_outputs_and_nothing_else(sample_map):
    assert {file.name for file in sample_map[0].parent.iterdir()} == {
        "sentinel2.map.tif",
        "sentinel2.map.tif.aux.xml",
        "sentinel2.map.png",
        "sentinel2.map.confidence.tif",
    }


def test_the_map_is_a_cog_on_the_scenes_grid(sample_map, sample):
    path, _ = sample_map
    for file in (path, path.with_suffix(".confidence.tif")):
        assert cog_validate(file, strict=True, quiet=True) == (True, [], [])
        with rasterio.open(file) as written, rasterio.open(sample) as scene:
            assert (written.shape, written.transform, written.crs) == (
                scene.shape,
                scene.transform,
                scene.crs,
            )
            assert (written.dtypes, written.nodata) == (("uint8",), 0)
    with rasterio.open(path) as written:
        tags = written.tags()
    assert json.loads(tags["CLASS_NAMES"])["1"] == "AnnualCrop"
    assert (
        tags["MODEL_SHA256"] == hashlib.sha256((SHIPPED_FOLDER / "sentinel2.onnx").read_bytes()).hexdigest()
    )
    assert tags["GEOINFER_MAP_VERSION"] == "1"
    assert "B8A" in tags["SCENE_READING"]


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="gdalinfo (Debian's gdal-bin) is not installed")
def test_gdalinfo_shows_colours_and_names(sample_map, geoinfer):
    (band,) = json.loads(subprocess.check_output(["gdalinfo", "-json", sample_map[0]]))["bands"]
    forest = geoinfer("info", "sentinel2", "--json").json["classes"][1]
    assert band["categories"][:3] == ["", "AnnualCrop", "Forest"]
    assert band["colorTable"]["entries"][2] == [*bytes.fromhex(forest["colour"][1:]), 255]


def test_the_summary_counts_what_the_map_holds(sample_map):
    path, summary = sample_map
    classes, confidence = read_map(path), read_map(path.with_suffix(".confidence.tif"))
    for row in summary["classes"]:
        assert row["pixels"] == np.count_nonzero(classes == row["code"])
        assert row["hectares"] == pytest.approx(row["pixels"] / 100, rel=2e-3)
    assert (summary["model"]["name"], summary["device"]) == ("sentinel2", "cpu")
    assert np.array_equal(confidence > 0, classes > 0)
    assert confidence.max() <= 100


def test_long_class_names_keep_the_summary_in_columns(geoinfer, tmp_path):
    model = dense_model(tmp_path / "m.onnx", classes=["Oats", "Buildings-Grass-Trees-Drives", "Corn"])
    scene = write_scene(tmp_path / "s.tif", painted(np.tile(np.repeat([1, 2, 3], 8), (8, 1))))
    printed = geoinfer("classify", scene, "--model", model, "-o", tmp_path / "m.tif", *PLAIN).stdout
    first, second, third = (line.index(" ha ") for line in printed.splitlines()[-3:])
    assert first == second == third


def test_the_preview_shows_scene_and_map(mapped, toy_models):
    mapped(painted(np.where(np.arange(600) < 300, 1, 3)[None].repeat(500, 0)), toy_models["dense"])
    picture = Image.open(mapped.summary["files"]["preview"])
    with rasterio.open(mapped.path) as raster:
        colours = raster.colormap(1)
    shown = [picture.getpixel((x, 250)) for x in (150, 450, 750, 1050)]
    assert shown == [(255, 0, 0), (0, 0, 255), colours[1][:3], colours[3][:3]]


def test_overviews_hold_only_real_classes(mapped, tmp_path):
    classes = [{"name": f"c{code}", "code": code, "colour": "#808080"} for code in (1, 5, 9)]
    board = np.where(np.add.outer(np.arange(1100) // 12, np.arange(1100) // 12) % 2, 1, 3)
    mapped(painted(board), dense_model(tmp_path / "m.onnx", classes=classes))
    for level in (0, 1):
        with rasterio.open(mapped.path, overview_level=level) as overview:
            assert np.unique(overview.read(1)).tolist() == [1, 9]


def test_class_names_stay_text(mapped, tmp_path):
    names = ["<b>&amp;</b>", 'Forêt "dense"', "水"]
    mapped(painted(np.ones((8, 8))), dense_model(tmp_path / "m.onnx", classes=names))
    categories = ElementTree.parse(mapped.summary["files"]["legend"]).iter("Category")
    assert [category.text for category in categories] == [None, *names]
    with rasterio.open(mapped.path) as raster:
        assert list(json.loads(raster.tags()["CLASS_NAMES"]).values()) == names


def test_a_models_cloud_class_is_nodata_unless_masking_is_off(mapped, tmp_path):
    classes = ["red", "green", {"name": "cloud", "code": 0, "colour": "#ffffff"}]
    model = dense_model(tmp_path / "m.onnx", classes=classes)
    pixels = np.array([500, 1500, 3000], np.uint16)[:, None, None] * np.ones((8, 8), np.uint16)
    assert (mapped(pixels, model) == 0).all()
    assert (mapped(pixels, model, "--no-cloud-mask") == 2).all()


def test_a_scene_without_georeferencing_gives_a_map_without_it(mapped, toy_models):
    mapped(painted(np.ones((8, 8))), toy_models["dense"], crs=None, transform=None)
    assert mapped.summary["classes"][0] == {
        "code": 1,
        "name": "red",
        "pixels": 64,
        "share": 1,
        "hectares": None,
    }
    with rasterio.open(mapped.path) as raster:
        assert (raster.crs, raster.transform) == (None, Affine.identity())


def test_overwriting_leaves_no_confidence_of_the_old_map(geoinfer, sample, tmp_path):
    command = ("classify", sample, "-o", tmp_path / "m.tif")
    geoinfer(*command, "--confidence")
    assert "Forest" in geoinfer(*command, "--overwrite").stdout
    assert not (tmp_path / "m.confidence.tif").exists()
