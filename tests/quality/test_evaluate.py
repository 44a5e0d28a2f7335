"""`geoinfer evaluate`, with models whose answers are known and with the shipped one."""

import numpy as np
import pytest
from PIL import Image

from toys import PLAIN, dense_model, painted, window_model, write_scene

# Folder: the class that each of its chips is painted in.
CHIPS = {"red": [1, 1, 1, 2], "Green": [2, 2], "blue": [3, 1]}


@pytest.fixture
def chips(tmp_path):
    for name, colours in CHIPS.items():
        folder = tmp_path / "download" / "tif" / name
        folder.mkdir(parents=True)
        (folder / "._0.tif").write_text("macOS leaves these in archives")
        (folder / "Thumbs.db").touch()
        for index, colour in enumerate(colours):
            write_scene(folder / f"{index}.tif", painted(np.full((16 + index, 16), colour)))
    return tmp_path / "download"


@pytest.fixture
def model(tmp_path):
    return window_model(tmp_path / "toy.onnx")


@pytest.mark.parametrize("make_model", [window_model, dense_model])
def test_every_figure(geoinfer, chips, tmp_path, make_model):
    scores = geoinfer("evaluate", make_model(tmp_path / "toy.onnx"), chips, *PLAIN, "--json").json
    assert scores["confusion"] == [[3, 1, 0], [0, 2, 0], [1, 0, 1]]
    assert scores["accuracy"] == 6 / 8
    assert scores["macro_f1"] == pytest.approx((3 / 4 + 4 / 5 + 2 / 3) / 3)
    assert scores["kappa"] == pytest.approx((6 / 8 - 24 / 64) / (1 - 24 / 64))
    assert scores["classes"]["green"] == pytest.approx(
        {"precision": 2 / 3, "recall": 1, "f1": 0.8, "support": 2}
    )
    # Every chip has the logits 6, 1, 1.
    assert scores["calibration_error"] == pytest.approx(1 / (1 + 2 * np.exp(-5)) - 6 / 8, abs=1e-4)


def test_the_text_holds_the_figures(geoinfer, model, chips):
    text = geoinfer("evaluate", model, chips, *PLAIN).stdout
    assert "accuracy 0.7500" in text
    assert text.splitlines()[-1].split() == ["3", "blue", "1.000", "0.500", "0.667", "2", "|", "1", ".", "1"]


def test_a_manifest_is_scored_on_its_test_split(geoinfer, model, chips):
    rows = [
        "Split,Path,Label",
        "train,tif/red/3.tif,red",
        "",
        "Test, tif\\red\\0.tif ,red",
        "test,tif/blue/1.tif,blue",
    ]
    (chips / "list.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert geoinfer("evaluate", model, chips / "list.csv", *PLAIN, "--json").json["accuracy"] == 0.5
    assert (
        geoinfer("evaluate", model, chips / "list.csv", *PLAIN, "--split", "train", "--json").json["accuracy"]
        == 0
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["file,kind", "tif/red/0.tif,red"], "columns path and label"),
        (["path,label", "tif/red/9.tif,red"], "line 2: there is no file"),
        (["path,label,split", "tif/red/0.tif,red,holdout"], "Write train, val or test"),
        (["path,label,split", "tif/red/0.tif,red,train", "tif/red/0.tif,red,val"], "line 3 lists"),
        (["path,label", "tif/red/0.tif,purple"], "does not know"),
    ],
)
def test_a_faulty_manifest_names_the_cause(geoinfer, model, chips, rows, message):
    (chips / "list.csv").write_text("\n".join(rows))
    assert message in geoinfer("evaluate", model, chips / "list.csv", *PLAIN, status=1).stderr


def test_a_broken_chip_and_a_folder_without_classes_are_named(geoinfer, model, chips):
    assert "no class folders" in geoinfer("evaluate", model, chips / "tif" / "red", status=1).stderr
    (chips / "tif" / "red" / "broken.tif").write_bytes(b"II*\0")
    assert "broken.tif" in geoinfer("evaluate", model, chips, *PLAIN, status=1).stderr


def test_pictures_are_read_as_the_card_says(geoinfer, tmp_path):
    (tmp_path / "chips" / "red").mkdir(parents=True)
    Image.new("RGB", (16, 16), (102, 51, 51)).save(tmp_path / "chips" / "red" / "a.png")
    model = window_model(tmp_path / "toy.onnx", picture_range=(0, 0.25))
    scores = geoinfer("evaluate", model, tmp_path / "chips", "--json").json
    # The logits are 20 x 0.25 x (0.4, 0.2, 0.2).
    assert scores["calibration_error"] == pytest.approx(1 - np.e / (np.e + 2), abs=1e-4)


@pytest.mark.parametrize(("archive", "floor"), [("eurosat_ms", 0.95), ("eurosat_rgb", 0.97)])
def test_the_shipped_eurosat_model(geoinfer, shared, archive, floor):
    scores = geoinfer("evaluate", "eurosat", shared(archive) / "val", "--json").json
    assert scores["accuracy"] >= floor
    assert scores["calibration_error"] <= 0.05
