"""A run of each method is exported at each precision, and maps as the run does."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio

from geoinfer.models.model import load_model
from scene_cuts import SIZES, cut, reflectance
from toys import PLAIN, RGB, write_scene

CHANGES = {
    "dense": "loop.epochs=2 steps_per_epoch=12 batch_size=8",
    "window": "loop.epochs=3 data.window=32 data.windows_per_class=64 network.dimension=16",
    "aerial": "loop.epochs=5 data.window=32",
    "graph": "loop.epochs=3",
}


@pytest.fixture(scope="module")
def train(geoinfer, sample, tmp_path_factory):
    """`train(kind)` gives a short run, once, and the scene that it was trained on with how to read it."""
    folder = tmp_path_factory.mktemp("runs")
    coast = cut(sample, folder / "coast.tif", 384, 384, 384, 576)
    green, infrared = reflectance(coast, ["B03", "B11"])
    with rasterio.open(coast) as scene:
        place = {"transform": scene.transform, "crs": scene.crs}
        wet = np.where(green > infrared, 2, 1).astype(np.uint8)[None]
        labels = write_scene(folder / "labels.tif", wet, bands=(None,), **place)
        # Marsh and water look alike in RGB, and int8 is rightly refused for a model full of near-ties.
        picture = (1 + 1000 * reflectance(sample, RGB)).clip(1, 255).astype(np.uint8)
        picture = np.dstack([picture[:, :384, :192], np.tile(picture[:, -192:, -64:], (2, 3))])
        photo = write_scene(folder / "photo.tif", picture, bands=("red", "green", "blue"), **place)
        halves = np.tile(np.uint8([1, 2]).repeat(192), (1, 384, 1))
        land_and_sea = write_scene(folder / "halves.tif", halves, bands=(None,), **place)
    cube = sample.with_name("indian_pines.tif")
    jobs = {
        "dense": ["multispectral", coast, "--labels", labels, *PLAIN],
        "window": ["multispectral", coast, "--labels", labels, "--recipe", "window", *PLAIN],
        "aerial": ["aerial", photo, "--labels", land_and_sea],
        "graph": ["hyperspectral", cube, "--labels", sample.with_name("indian_pines_labels.tif")],
    }

    def run(kind):
        if not (folder / kind).exists():
            changes = [f"--set={change}" for change in CHANGES[kind].split()]
            geoinfer("train", *jobs[kind], *changes, "-o", folder / kind)
        return folder / kind, jobs[kind][1], PLAIN if jobs[kind][1] == coast else ()

    return run


@pytest.mark.parametrize("kind", CHANGES)
def test_each_precision_maps_alike_at_several_sizes(geoinfer, train, mapped, tmp_path, kind):
    run, scene, reading = train(kind)
    scenes = [cut(scene, tmp_path / f"{size[0]}.tif", *size) for size in SIZES[1:]] + [scene]

    def classes(model):
        return np.concatenate([mapped(part, model, *reading).ravel() for part in scenes])

    own, results = classes(run / "model.onnx"), {}
    assert len(np.unique(own)) > 1
    for precision in ("fp32", "fp16", "int8"):
        model = tmp_path / f"{precision}.onnx"
        results[precision] = result = geoinfer(
            "export", run, "-o", model, "--precision", precision, "--json"
        ).json
        assert load_model(model).card.precision == precision and result["source_weights"] == "fp32"
        assert result["agreement"] >= 0.99 and result["bytes"] == model.stat().st_size
        assert result["source_accuracy"] > 0.6 and abs(result["accuracy"] - result["source_accuracy"]) <= 0.02
        assert (classes(model) == own).mean() > 0.97
    assert results["fp16"]["bytes"] < 0.8 * results["fp32"]["bytes"]
    assert results["int8"]["bytes"] < 0.8 * results["fp32"]["bytes"]


def test_a_shipped_model_is_said_to_have_only_rounded_weights(geoinfer, tmp_path):
    command = ("export", "sentinel2", "-o", tmp_path / "m.onnx", "--overwrite")
    assert "int8 weights, computed in float32" in geoinfer(*command).stdout
    assert geoinfer(*command, "--json").json["source_weights"] == "int8"


def test_a_run_is_calibrated_on_a_scene_without_torch(train, sample, mapped, tmp_path):
    run, _, _ = train("dense")
    script = (
        "import sys; sys.modules.update(torch=None, onnxscript=None, sympy=None); import geoinfer.__main__"
    )
    script += "; geoinfer.__main__.main()"
    options = ["-o", tmp_path / "m.onnx", "--precision", "int8", "--calibrate", sample]
    done = subprocess.run(
        [sys.executable, "-c", script, "export", run, *options], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert [line.split()[0] for line in done.stdout.splitlines()[2:]] == [
        "agreement",
        "accuracy",
        "size",
        "speed",
    ]
    assert (mapped(sample, tmp_path / "m.onnx") == mapped(sample, run / "model.onnx")).mean() > 0.98


def test_a_run_whose_files_are_missing_or_damaged(geoinfer, train, tmp_path):
    run = shutil.copytree(train("window")[0], tmp_path / "run")

    def refusal(*options):
        return geoinfer("export", run, "-o", tmp_path / "m.onnx", *options, status=1).stderr

    assert "one of the inputs" in refusal("-o", run / "model.onnx", "--overwrite")
    kept = run / "model.source.npz"
    kept.write_bytes(kept.read_bytes()[:1000])
    assert "model.source.npz is damaged" in refusal()
    np.savez(kept, version=2)
    assert "Upgrade geoinfer" in refusal()
    kept.unlink()
    assert "--calibrate" in refusal("--precision", "int8")
    only_rgb = write_scene(tmp_path / "rgb.tif", np.full((1, 64, 64), 900, np.uint16), bands=RGB[:1])
    assert "rgb.tif has no data for" in refusal("--precision", "int8", "--calibrate", only_rgb)
    (run / "model.onnx").unlink()
    assert "holds no model.onnx" in refusal()
    assert not (tmp_path / "m.onnx").exists()
