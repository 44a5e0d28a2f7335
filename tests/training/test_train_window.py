"""`geoinfer train multispectral` with the window classifier, on real chips and a real scene."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import rasterio

from geoinfer.models.model import load_model
from toys import read_map

CLASSES = ("Forest", "Industrial", "SeaLake")
QUICK = ("--set", "data.batch_size=8", "--set", "network.dimension=32")
TEN_BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")


@pytest.fixture(scope="module")
def chips(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chips")
    for name in CLASSES:
        for split, count in (("train", 10), ("val", 6)):
            (folder / split / name).mkdir(parents=True)
            for path in sorted((shared("eurosat_ms") / split / name).iterdir())[:count]:
                shutil.copy(path, folder / split / name)
    return folder


@pytest.fixture(scope="module")
def resumed(geoinfer, chips, tmp_path_factory):
    """A run that was killed after its first checkpoint, and the result of repeating its command."""
    run = tmp_path_factory.mktemp("killed") / "run"
    arguments = ["train", "multispectral", chips, "-o", run, *QUICK]
    arguments += ["--set", "loop.epochs=8", "--set", "loop.checkpoint_seconds=0"]
    with subprocess.Popen([sys.executable, "-m", "geoinfer", *arguments, "-q"]) as process:
        while process.poll() is None and not (run / "checkpoint.safetensors").exists():
            time.sleep(0.02)
        process.kill()
    return run, geoinfer(*arguments, "--json")


def test_a_killed_run_resumes_to_a_model_that_evaluate_agrees_with(geoinfer, chips, resumed):
    run, result = resumed
    assert "Resuming" in result.stderr and "Epoch 1/" not in result.stderr
    assert {"model.onnx", "weights.safetensors", "curves.png", "run.json"} <= {
        path.name for path in run.iterdir()
    }
    assert result.json["accuracy"] >= 0.9
    assert (
        geoinfer("evaluate", run / "model.onnx", chips, "--json").json["confusion"]
        == result.json["confusion"]
    )
    assert result.json["relation_deformation"]["clean_macro_f1"] == pytest.approx(result.json["macro_f1"])
    assert "Relation deformation" in (run / "report.html").read_text()
    card = load_model(run / "model.onnx").card
    assert (sorted(card.bands), card.pixel_size, card.window) == (sorted(TEN_BANDS), 10, 64)


def test_a_chip_is_mapped_as_the_class_that_evaluate_gives_it(geoinfer, chips, resumed, tmp_path):
    run, _ = resumed
    chip = next((chips / "train" / "Industrial").iterdir())
    (tmp_path / "one.csv").write_text(f"path,label\n{chip},Industrial")
    [_, row, _] = geoinfer("evaluate", run / "model.onnx", tmp_path / "one.csv", "--json").json["confusion"]
    geoinfer("classify", chip, "--model", run / "model.onnx", "-o", tmp_path / "map.tif")
    assert (read_map(tmp_path / "map.tif") == 1 + row.index(1)).all()


def test_a_run_is_fine_tuned_to_the_codes_of_a_label_raster(geoinfer, resumed, sample, tmp_path):
    with rasterio.open(sample) as scene:
        green, swir = (scene.read(1 + scene.descriptions.index(band)).astype(int) for band in ("B03", "B11"))
        profile = scene.profile | {"count": 1, "dtype": "uint8", "nodata": None}
    codes = np.where(green > swir, 80, 30).astype(np.uint8)
    with rasterio.open(tmp_path / "labels.tif", "w", **profile) as file:
        file.write(codes, 1)
    arguments = ["--labels", tmp_path / "labels.tif", "--init", resumed[0], "-o", tmp_path / "run", "--json"]
    changes = ["--set", "loop.epochs=3", "--set", "data.windows_per_class=48", "--set", "data.window=32"]
    changes += ["--set", "objective.report_deformation=false"]
    report = geoinfer("train", "multispectral", sample, *arguments, *changes).json
    geoinfer("classify", sample, "--model", report["model"], "-o", tmp_path / "map.tif")
    found = read_map(tmp_path / "map.tif")
    assert min((found[codes == code] == code).mean() for code in (30, 80)) > 0.8


def test_two_processes_train_from_a_manifest_with_pictures_and_unlabelled_chips(chips, shared, tmp_path):
    rows = [
        f"{path},{10 * CLASSES.index(path.parent.name) + 10},{split}"
        for split, part in (("train", "train"), ("test", "val"))
        for path in chips.glob(f"{part}/*/*")
    ]
    (tmp_path / "chips.csv").write_text("\n".join(["path,label,split", *rows]))
    pictures = [
        f"{path},{10 * index + 10}"
        for index, name in enumerate(CLASSES)
        for path in sorted((shared("eurosat_rgb") / "train" / name).iterdir())[:16]
    ]
    (tmp_path / "pictures.csv").write_text("\n".join(["path,label", *pictures]))
    np.save(tmp_path / "l2a.npy", np.load(shared("l2a_chips") / "chips.npy")[:8])
    (tmp_path / "recipe.toml").write_text(
        'extends = "eurosat"\nnetwork = {rgb_backbone = "dense", pretrained = false}\nloop.epochs = 4\n'
        "objective.report_deformation = false\n"
        '[extra]\npictures = "pictures.csv"\npicture_batch_size = 8\nunlabelled_l2a = "l2a.npy"\n'
    )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [
        "-m",
        "geoinfer",
        "train",
        "multispectral",
        "chips.csv",
        "--recipe",
        "recipe.toml",
        "-o",
        "run",
        "--json",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        torchrun + command, cwd=tmp_path, env=os.environ | loopback, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["samples"], report["test"]["samples"]) == (6, 18)
    assert report["test"]["accuracy"] >= 0.8
    card = load_model(tmp_path / "run" / "model.onnx").card
    assert ([entry.code for entry in card.classes], card.precision) == ([10, 20, 30], "int8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "loop.epoch=3"], "loop.epoch: no such setting"),
        (["--set", "loop.epochs=0"], "loop.epochs: Input should be greater"),
        (["--set", "epochs"], "is not KEY=VALUE"),
        (["--recipe", "best"], "There is no recipe best"),
        (["--init", "eurosat", "--recipe", "window"], "names no weights"),
        (["--set", 'data.bands=["B02", "B03", "B04", "B13"]'], "has no data for B13"),
        (["--set", 'data.bands=["B08", "B11"]'], "lack red, green or blue"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(geoinfer, chips, tmp_path, arguments, message):
    assert (
        message
        in geoinfer("train", "multispectral", chips, "-o", tmp_path / "run", *arguments, status=1).stderr
    )
    assert not list(tmp_path.iterdir())
