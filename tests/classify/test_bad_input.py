"""Each failure names its file and cause, and leaves nothing behind."""

import json

import numpy as np
import onnx
import pytest

from geoinfer.models.model import SHIPPED_FOLDER
from toys import PLAIN, dense_model, painted, window_model, write_scene


@pytest.fixture
def refused(geoinfer, tmp_path):
    def run(*arguments):
        before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
        names = set(tmp_path.iterdir())
        output = () if "-o" in arguments else ("-o", tmp_path / "map.tif")
        result = geoinfer("classify", *arguments, *output, status=1)
        assert set(tmp_path.iterdir()) == names
        assert {file: file.read_bytes() for file in before} == before
        assert result.stderr.startswith("Error: ")
        return result.stderr

    return run


@pytest.mark.parametrize("content", [None, b"", b"id,name\n1,forest\n", 0.6, 0.97])
def test_a_missing_empty_foreign_or_truncated_scene(refused, sample, tmp_path, content):
    if isinstance(content, float):
        content = sample.read_bytes()[: int(content * sample.stat().st_size)]
    if content is not None:
        (tmp_path / "scene.tif").write_bytes(content)
    assert "scene.tif" in refused(tmp_path / "scene.tif")


def test_a_height_model_is_refused_with_the_way_to_train(refused, tmp_path):
    heights = np.random.default_rng(0).normal(300, 20, (1, 40, 40)).astype(np.float32)
    assert "geoinfer train" in refused(write_scene(tmp_path / "dem.tif", heights, bands=["height"]))


def test_a_scene_without_a_needed_band(refused, real, tmp_path):
    pixels, names = real
    kept = [index for index, name in enumerate(names["bands"]) if name != "B02"]
    scene = write_scene(tmp_path / "s.tif", pixels[kept, :64, :64], bands=[names["bands"][i] for i in kept])
    assert "no data for B02" in refused(scene)


def test_an_empty_scene_or_area(refused, toy_models, tmp_path):
    pixels = painted(np.ones((64, 64)))
    pixels[:, :32] = 0
    options = ("--model", toy_models["dense"], *PLAIN)
    half = write_scene(tmp_path / "half.tif", pixels)
    assert "no valid pixels" in refused(half, *options, "--bounds", 500_000, 3_999_800, 500_300, 4_000_000)
    assert "nodata" in refused(write_scene(tmp_path / "empty.tif", pixels * 0), *options)


@pytest.mark.parametrize("content", [None, b"", b"not a model", "half"])
def test_a_missing_or_damaged_model(refused, sample, tmp_path, content):
    if content == "half":
        content = (SHIPPED_FOLDER / "sentinel2.onnx").read_bytes()[:50_000]
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    assert "model.onnx" in refused(sample, "--model", tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "no geoinfer model card"),
        ({"version": 2, "kind": "of the future"}, "Upgrade geoinfer"),
        ({"stride": 0}, "stride"),
        ({"halo": 6}, "its card implies"),
        ({"classes": ["one", "two"]}, "its card implies"),
        ({"bands": ["B02", "B03"]}, "may not match its graph"),
    ],
)
def test_a_card_that_is_absent_newer_or_wrong(refused, sample, tmp_path, change, cause):
    model = onnx.load(dense_model(tmp_path / "model.onnx"))
    if change is None:
        del model.metadata_props[:]
    else:
        model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | change)
    onnx.save(model, tmp_path / "model.onnx")
    assert cause in refused(sample, "--model", tmp_path / "model.onnx")


def test_a_model_that_gives_nan(refused, sample, tmp_path):
    assert "not numbers" in refused(sample, "--model", dense_model(tmp_path / "m.onnx", gain=np.nan))


def test_a_stride_that_does_not_suit_the_model(refused, sample, tmp_path):
    assert "1, 2, 4, 8, 16" in refused(sample, "--model", window_model(tmp_path / "m.onnx"), "--stride", 5)
    assert "dense" in refused(sample, "--stride", 16)


@pytest.mark.parametrize("name", ["map.tif", "map.png", "map.tif.aux.xml", "map.confidence.tif", "p.gpkg"])
def test_nothing_is_replaced_unasked(refused, sample, tmp_path, name):
    (tmp_path / name).write_text("precious")
    assert f"{name} already exists" in refused(sample, "--vector", tmp_path / "p.gpkg")


def test_the_scene_is_not_replaced_even_when_asked(refused, sample, tmp_path):
    scene = tmp_path / "scene.tif"
    scene.write_bytes(sample.read_bytes())
    assert "one of the inputs" in refused(scene, "-o", scene, "--overwrite")


def test_an_unwritable_folder(refused, sample, tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write" in refused(sample, "-o", tmp_path / "file" / "map.tif")


def test_a_gpu_that_is_not_there_is_an_error_not_a_quiet_cpu_run(refused, sample):
    assert "cuda" in refused(sample, "--device", "cuda").lower()


@pytest.mark.parametrize(
    "options", [("--scale", "nan"), ("--workers", 0), ("--min-area", 1), ("--bounds", 1)]
)
def test_wrong_usage_exits_with_2(geoinfer, sample, options):
    assert options[0] in geoinfer("classify", sample, *options, status=2).stderr


def test_a_refusal_does_not_excuse_the_next_run(geoinfer, sample, tmp_path):
    for name in ("roads.dbf", "other.gpkg"):
        (tmp_path / name).write_text("precious")
    command = ("classify", sample, "-o", tmp_path / "map.tif", "--vector")
    for vector in ("roads.shp", "roads.shp", "other.gpkg"):
        assert "already exists" in geoinfer(*command, tmp_path / vector, status=1).stderr
    assert {(tmp_path / name).read_text() for name in ("roads.dbf", "other.gpkg")} == {"precious"}
