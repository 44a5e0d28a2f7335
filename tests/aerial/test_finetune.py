"""`geoinfer train aerial`, on class folders and on a satellite scene with a few polygons."""

import re
import shlex
import shutil
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from safetensors.numpy import load_file
from shapely import box

from geoinfer.models.model import SHIPPED_FOLDER
from toys import read_map, write_scene

MANUAL = Path(__file__).parents[2] / "docs" / "aerial.md"
# The user's class, and the UC Merced class that stands in for it.
COVERS = {"marina": "harbor", "town": "denseresidential", "woods": "forest"}
CHIP, ACROSS = 26, 8  # a chip is 26 px at 3 m
BLOCK = CHIP * ACROSS


def write_planet_scene(path, chips):
    """A block of each cover, side by side: 3 m, 16-bit reflectance, in blue, green, red and infrared."""

    def block(name):
        paths = sorted((chips / name).iterdir())[: ACROSS**2]
        small = np.array([Image.open(path).resize((CHIP, CHIP), Image.Resampling.BOX) for path in paths])
        return np.vstack([np.hstack(row) for row in small.reshape(ACROSS, ACROSS, CHIP, CHIP, 3)])

    red, green, blue = np.moveaxis(np.hstack([block(name) for name in COVERS.values()]), -1, 0)
    pixels = 200 + 9 * np.stack([blue, green, red, green]).astype(np.uint16)
    write_scene(path, pixels, bands=(None,) * 4, transform=Affine(3, 0, 5e5, 0, -3, 4e6))


def write_polygons(path):
    """Three small squares of each cover, all in the northern half."""
    corners = [(name, index * BLOCK + left) for index, name in enumerate(COVERS) for left in (16, 80, 144)]
    squares = [box(5e5 + 3 * x, 4e6 - 3 * 88, 5e5 + 3 * (x + 40), 4e6 - 3 * 16) for _, x in corners]
    frame = geopandas.GeoDataFrame({"cover": [name for name, _ in corners]}, geometry=squares, crs=32618)
    frame.to_crs(4326).to_file(path)


def test_the_manuals_walk_through_maps_ground_that_was_not_labelled(geoinfer, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_planet_scene("planet.tif", shared("ucmerced") / "train")
    write_polygons("polygons.gpkg")
    section = (
        MANUAL.read_text(encoding="utf-8").split("## Fine-tuning on a satellite scene")[1].split("\n## ")[0]
    )
    steps = re.findall(r"^ *geoinfer (.*)", section.replace("\\\n", ""), re.MULTILINE)
    assert [step.split()[0] for step in steps] == ["info", "train", "classify"]
    for step in steps:
        geoinfer(*shlex.split(step), *(("--set", "loop.epochs=2") if step.startswith("train") else ()))
    with rasterio.open("planet.map.tif") as raster:
        assert raster.res == (3, 3)
        assert all(name in raster.tags()["CLASS_NAMES"] for name in COVERS)
    south = read_map("planet.map.tif")[BLOCK // 2 :]
    assert np.mean(south == np.repeat([1, 2, 3], BLOCK)) > 0.85


def test_a_linear_probe_on_a_dataset_as_downloaded(geoinfer, shared, tmp_path):
    images, run = tmp_path / "UCMerced_LandUse" / "Images", tmp_path / "run"
    for name in COVERS.values():
        shutil.copytree(shared("ucmerced") / "val" / name, images / name)
    changes = (
        "data.train_share=0.2",
        "loop.epochs=1",
        "steps_per_epoch=12",
        "batch_size=6",
        "card.precision=fp32",
    )
    settings = [part for change in changes for part in ("--set", change)]
    report = geoinfer(
        "train", "aerial", images.parent, "-o", run, "--recipe", "aerial-probe", "--json", *settings
    ).json
    assert np.sum(report["confusion"], axis=1).tolist() == [8, 8, 8]
    assert report["accuracy"] > 0.9
    assert geoinfer("evaluate", run / "model.onnx", images, "--json").json["accuracy"] > 0.9
    shipped, probed = load_file(SHIPPED_FOLDER / "aerial.safetensors"), load_file(run / "weights.safetensors")
    assert [name for name in shipped if not np.array_equal(shipped[name], probed[name])] == [
        "head.bias",
        "head.weight",
    ]
    page = (run / "report.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("By class", "t-SNE", "Grad-CAM"))
    assert page.count("data:image/jpeg") >= len(COVERS)


def test_the_wrong_kind_of_weights_or_imagery_is_refused(geoinfer, shared, tmp_path):
    train = ("train", "aerial", shared("eurosat_ms"), "-o", tmp_path / "run")
    assert "not an aerial model" in geoinfer(*train, "--init", "sentinel2", status=1).stderr
    assert "no red, green and blue" in geoinfer(*train, status=1).stderr
    assert not (tmp_path / "run").exists()


def test_uc_merced_is_not_scored_with_weights_that_have_seen_it(geoinfer, shared, tmp_path):
    for folder in (shared("ucmerced") / "val").iterdir():
        (tmp_path / "chips" / folder.name).mkdir(parents=True)
        shutil.copy(min(folder.iterdir()), tmp_path / "chips" / folder.name)
    result = geoinfer("train", "aerial", tmp_path / "chips", "-o", tmp_path / "run", status=1)
    assert "encoder.imagenet=true" in result.stderr
