"""Training the dense network, through `geoinfer train`."""

import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import torch
from hypothesis import given
from hypothesis import strategies as st

import land_groups as land
from geoinfer.models.model import SHIPPED_FOLDER, load_model
from geoinfer.runtimes.choice import open_runtime
from geoinfer_training.multispectral.dense import storing
from geoinfer_training.multispectral.dense.mosaic_method import allowed_probability

BRIEF = ("--set", "loop.epochs=2", "--set", "steps_per_epoch=25", "--set", "batch_size=12")


@pytest.fixture(scope="module")
def network():
    return storing.load(SHIPPED_FOLDER / "sentinel2.safetensors")[0].eval()


@pytest.fixture(scope="module")
def tile(sample):
    with rasterio.open(sample) as scene:
        indexes = [scene.descriptions.index(band) + 1 for band in load_model("sentinel2").card.bands]
        return scene.read(indexes, window=((200, 368), (200, 368)))[None] / np.float32(10_000)


def test_the_shipped_weights_are_those_of_the_shipped_model(network, tile):
    with torch.no_grad():
        wanted = network(torch.from_numpy(tile)).argmax(1).numpy()
    assert len(np.unique(wanted)) >= 3
    assert (open_runtime(load_model("sentinel2")).run(tile).argmax(1) == wanted).mean() > 0.9


@given(top=st.integers(0, 7), left=st.integers(0, 7), rows=st.integers(1, 8), columns=st.integers(1, 8))
def test_a_cell_does_not_depend_on_its_tile(tile, top, left, rows, columns):
    run = open_runtime(load_model("sentinel2"), "cpu").run
    part = tile[..., 8 * top : 8 * (top + rows) + 40, 8 * left : 8 * (left + columns) + 40]
    wanted = run(tile)[..., 2 * top : 2 * (top + rows), 2 * left : 2 * (left + columns)]
    assert np.array_equal(run(part.copy()), wanted)


def test_a_stem_for_fewer_bands_answers_as_if_the_rest_were_absent(tile):
    stem, kept = storing.load(SHIPPED_FOLDER / "sentinel2.safetensors")[0].stem, [0, 1, 2, 6]
    absent = tile * np.isin(range(10), kept)[:, None, None]
    fewer = stem.for_bands(kept)(torch.from_numpy(tile[:, kept]))
    assert torch.allclose(fewer, stem(torch.from_numpy(absent)), atol=1e-3)


def test_a_label_allows_the_classes_of_its_bits():
    scores = torch.tensor([0.5, 0.3, 0.2]).view(1, 3, 1, 1)
    found = allowed_probability(scores, torch.tensor([[[0b001, 0b110, 0b101, 0b111]]], dtype=torch.int16))
    assert found.flatten().tolist() == pytest.approx([0.5, 0.5, 0.7, 1.0])


def test_fine_tuning_learns_a_legend_from_points(geoinfer, sample, tmp_path):
    with rasterio.open(sample) as scene:
        red, nir, swir = (scene.read(scene.descriptions.index(band) + 1) for band in ("B04", "B08", "B11"))
        truth = np.select([swir < 200, (nir > 2.4 * red) & (swir > 1400), swir > 2200], [1, 2, 3], 0)
        rng, names = np.random.default_rng(0), {1: "wet", 2: "green field", 3: "bare"}
        places = np.concatenate([rng.choice(np.argwhere(truth == code), 30) for code in names])
        points = geopandas.points_from_xy(*scene.xy(*places.T), crs=scene.crs)
    labels = geopandas.GeoDataFrame({"kind": [names[code] for code in truth[*places.T]]}, geometry=points)
    labels.to_crs(4326).to_file(tmp_path / "points.gpkg")
    run = tmp_path / "run"
    asked = ("--labels", tmp_path / "points.gpkg", "--init", "sentinel2", "-o", run, *BRIEF, "--json")
    assert geoinfer("train", "multispectral", sample, *asked).json["accuracy"] >= 0.85
    geoinfer("classify", sample, "--model", run / "model.onnx", "-o", tmp_path / "map.tif")
    classes = land.read_band(tmp_path / "map.tif")
    codes = {entry.name: entry.code for entry in load_model(run / "model.onnx").card.classes}
    for code, name in names.items():
        assert (classes[truth == code] == codes[name]).mean() >= 0.85


def test_the_dense_network_trains_on_class_folders(geoinfer, shared, tmp_path):
    for split in ("train", "val"):
        for name in ("Forest", "Residential", "SeaLake"):
            shutil.copytree(shared("eurosat_ms") / split / name, tmp_path / split / name)
    asked = ("--recipe", "finetune", "--set", "pretrained=false", "-o", tmp_path / "run", *BRIEF)
    geoinfer("train", "multispectral", tmp_path / "train", *asked)
    assert load_model(tmp_path / "run/model.onnx").card.kind == "dense"
    assert (
        geoinfer("evaluate", tmp_path / "run/model.onnx", tmp_path / "val", "--json").json["accuracy"] >= 0.9
    )


def test_starting_from_sentinel2_needs_its_visible_bands(geoinfer, shared, tmp_path):
    photo = shared("scenes") / "aerial/joplin.tif"
    asked = ("--labels", tmp_path / "unread.gpkg", "--init", "sentinel2", "-o", tmp_path / "run")
    assert "no data for B02, B03, B04" in geoinfer("train", "multispectral", photo, *asked, status=1).stderr


def test_the_sentinel2_recipe_names_the_data_it_lacks(geoinfer, tmp_path):
    asked = ("--recipe", "sentinel2", "-o", tmp_path / "run")
    assert "lacks eurosat_ms" in geoinfer("train", "multispectral", tmp_path, *asked, status=1).stderr


def test_the_sentinel2_recipe_builds_a_model(geoinfer, shared, tmp_path):
    """A few steps on a few chips: enough to run every stage."""
    data = tmp_path / "data"
    for path in shared("eurosat_rgb").glob("*/*/*_1?.jpg"):
        copy = data / path.relative_to(shared("eurosat_rgb").parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for name in ("eurosat_ms", "l2a_chips", "pixel_labels", "cloud_samples", "scenes"):
        (data / name).symlink_to(shared(name))
    stages = ("teacher", "student", "levels", "finish", "steady")
    changes = ["steps_per_epoch=6", *(f"stages.{name}.loop.epochs=1" for name in stages)]
    asked = ("--recipe", "sentinel2", *(part for change in changes for part in ("--set", change)))
    geoinfer("train", "multispectral", data, "-o", tmp_path / "run", *asked)
    built, shipped = load_model(tmp_path / "run/model.onnx").card, load_model("sentinel2").card
    assert built.model_dump(exclude={"scores"}) == shipped.model_dump(exclude={"scores"})
