import subprocess
import sys

import numpy as np
import pytest
import rasterio
from rio_cogeo.cogeo import cog_validate

import geoinfer as api
from toys import PLAIN, dense_model, painted, read_map, window_model, write_scene
from trust_files import AWKWARD, Page

KILL_RED = ("--corruption", "kdrop", "--target", "B04")


@pytest.fixture
def robustness(geoinfer, tmp_path):
    def run(source, *options, status=0):
        report = tmp_path / "report.html"
        return geoinfer("robustness", source, "-o", report, "--overwrite", "--json", *options, status=status)

    return run


@pytest.fixture
def halves(tmp_path):
    """A quarter is red, with green as its second colour; the rest is blue."""
    pixels = painted(np.where(np.arange(256) < 64, 1, 3) * np.ones((200, 1)))
    pixels[1, :, :64] = 2000
    return write_scene(tmp_path / "halves.tif", pixels)


def test_a_dead_band_turns_its_class_into_the_next(robustness, halves, tmp_path):
    result = robustness(halves, "--model", dense_model(tmp_path / "m.onnx"), *KILL_RED, *PLAIN).json
    [model] = result["models"]
    assert result["sample"] is None and result["retention"] == pytest.approx(0.75)
    assert {row["name"]: row["retention"] for row in model["classes"]} == {"red": 0, "blue": 1}
    assert list(model["classes"][0]["becomes"]) == ["green", "blue"]
    assert (model["stable_share"], model["fragile_share"]) == (0.75, 0.25)
    with rasterio.open(model["fragility"]) as raster, rasterio.open(halves) as scene:
        assert (raster.transform, raster.crs, raster.nodata) == (scene.transform, scene.crs, 255)
        assert (raster.read(1) == np.where(np.arange(256) < 64, 100, 0)).all()
    assert cog_validate(model["fragility"], quiet=True)[0]


@pytest.mark.parametrize("make_model", [dense_model, window_model])
def test_the_figures_are_those_of_degrade_then_classify(geoinfer, robustness, tmp_path, make_model):
    """The scene is in floats, so that storing the copy rounds nothing."""
    blobs = np.random.default_rng(0).uniform(0.2, 0.3, (3, 20, 24)).repeat(12, 1).repeat(12, 2)
    scene = write_scene(tmp_path / "scene.tif", blobs.astype(np.float32))
    model = ("--model", make_model(tmp_path / "m.onnx", optional_bands=["B04", "B03"]))
    grid = ("--target", "B04+B03", "--severity", 2, "--seed", 5)
    [tested] = robustness(scene, *model, *grid).json["models"]
    geoinfer("classify", scene, *model, "-o", tmp_path / "clean.tif")
    clean, times_changed = read_map(tmp_path / "clean.tif"), 0
    for row in tested["conditions"]:
        copy, damaged = tmp_path / f"{row['corruption']}.tif", tmp_path / f"{row['corruption']}.map.tif"
        geoinfer("degrade", scene, "-o", copy, "--corruption", row["corruption"], *grid)
        geoinfer("classify", copy, *model, "-o", damaged)
        changed = read_map(damaged) != clean
        assert row["score"] == pytest.approx(1 - changed.mean(), abs=2e-4)
        assert row["score"] < 0.99
        times_changed = times_changed + changed
    assert (read_map(tested["fragility"]) != 25 * times_changed).mean() < 5e-4


def test_a_graph_model_is_tested_as_classify_would_run_it(geoinfer, robustness, sample, tmp_path):
    cube, labels = (sample.with_name(name) for name in ("indian_pines.tif", "indian_pines_labels.tif"))
    geoinfer(
        "train", "hyperspectral", cube, "--labels", labels, "-o", tmp_path / "run", "--set", "loop.epochs=3"
    )
    model, grid = ("--model", tmp_path / "run" / "model.onnx"), ("--target", "first_third", "--severity", 3)
    [tested] = robustness(cube, *model, *grid, "--corruption", "kdrop", "--corruption", "mask").json["models"]
    geoinfer("classify", cube, *model, "-o", tmp_path / "clean.tif")
    geoinfer("degrade", cube, "-o", tmp_path / "dead.tif", "--corruption", "kdrop", *grid)
    geoinfer("classify", tmp_path / "dead.tif", *model, "-o", tmp_path / "damaged.tif")
    kept = (read_map(tmp_path / "damaged.tif") == read_map(tmp_path / "clean.tif")).mean()
    dead, masked = (row["score"] for row in tested["conditions"])
    assert dead == pytest.approx(kept) and masked < dead < 1


def test_a_large_scene_is_sampled_and_the_report_says_how(robustness, tmp_path):
    classes = np.where(np.random.default_rng(1).random((25, 25)) < 0.3, 1, 3).repeat(64, 0).repeat(64, 1)
    scene = write_scene(tmp_path / "large.tif", painted(classes))
    options = ("--model", dense_model(tmp_path / "m.onnx"), *KILL_RED, *PLAIN, "--megapixels", 0.8)
    result = robustness(scene, *options, "--workers", 1).json
    [model] = result["models"]
    assert 0.6e6 < model["pixels"] < 1e6
    assert abs(model["retention"] - (classes == 3).mean()) < model["retention_margin"] < 0.1
    assert (read_map(model["fragility"]) != 255).sum() == model["pixels"]
    assert (
        "{drawn} of the {blocks} blocks".format_map(result["sample"]) in Page(tmp_path / "report.html").text
    )
    assert robustness(scene, *options, "--workers", 3).json == result


def test_the_sample_grows_until_it_finds_the_data(robustness, tmp_path):
    pixels = np.zeros((3, 2000, 2000), np.uint16)
    pixels[:, 1700:, :500] = painted(np.full((300, 500), 3))
    scene = write_scene(tmp_path / "corner.tif", pixels, nodata=0)
    model = dense_model(tmp_path / "m.onnx")
    result = robustness(scene, "--model", model, *KILL_RED, *PLAIN, "--megapixels", 0.3).json
    assert result["models"][0]["pixels"] > 100_000 and result["retention"] == 1


def test_bounds_cut_the_test_and_its_raster(robustness, halves, tmp_path):
    bounds = ("--bounds", 500_320, 3_999_000, 500_960, 4_000_000)
    result = robustness(halves, "--model", dense_model(tmp_path / "m.onnx"), *KILL_RED, *PLAIN, *bounds).json
    assert result["retention"] == 0.5
    assert (read_map(result["models"][0]["fragility"]) == np.repeat([100, 0], 32)).all()


def test_models_are_compared_under_the_same_damage(robustness, halves, tmp_path):
    paths = [dense_model(tmp_path / "a.onnx"), dense_model(tmp_path / "b.onnx")]
    paths.append(window_model(tmp_path / "c.onnx"))
    result = robustness(halves, *(part for path in paths for part in ("--model", path)), *PLAIN).json
    same = [
        row for row in result["comparisons"] if (row["baseline"], row["model"]) == tuple(map(str, paths[:2]))
    ]
    assert [row["corruption"] for row in same] == ["drift", "mask", "kdrop", "cs2c", "all"]
    assert all(row["ties"] == row["pairs"] and row["t_p_holm"] is None for row in same)
    assert len(result["comparisons"]) == 15 and len(list(tmp_path.glob("report.fragility*.tif"))) == 3


@pytest.mark.parametrize(("limit", "status"), [(0.7, 0), (0.8, 1)])
def test_fail_below_sets_the_exit_status_and_keeps_the_result(robustness, halves, tmp_path, limit, status):
    model = dense_model(tmp_path / "m.onnx")
    run = robustness(halves, "--model", model, *KILL_RED, *PLAIN, "--fail-below", limit, status=status)
    assert run.json["passed"] == (status == 0)
    assert (
        ("below the required" in run.stderr)
        == ("below the required" in Page(tmp_path / "report.html").text)
        == status
    )


def test_class_and_model_names_stay_text(robustness, halves, tmp_path):
    model = dense_model(tmp_path / "m.onnx", classes=AWKWARD, name='"><script>')
    robustness(halves, "--model", model, *KILL_RED, *PLAIN)
    page = Page(tmp_path / "report.html")
    assert page.is_inert and all(name in page.text for name in AWKWARD)


def test_nothing_is_replaced_or_left_when_it_cannot_run(geoinfer, halves, tmp_path):
    report, raster = tmp_path / "r.html", tmp_path / "r.fragility.tif"
    cloud = [
        {"name": name, "code": code, "colour": "#000000"} for name, code in (("a", 0), ("b", 1), ("c", 0))
    ]
    model = dense_model(tmp_path / "m.onnx", classes=cloud)
    command = (
        "robustness",
        write_scene(halves, painted(np.ones((40, 40)))),
        "--model",
        model,
        "-o",
        report,
        *PLAIN,
    )
    assert "all cloud" in geoinfer(*command, status=1).stderr
    assert sorted(tmp_path.iterdir()) == [halves, model]
    raster.write_text("mine")
    assert "already exists" in geoinfer(*command, status=1).stderr
    assert raster.read_text() == "mine" and not report.exists()


def test_the_default_model_runs_the_whole_grid_without_torch(sample, tmp_path):
    scene = api.open_scene(sample)
    west, north = scene.grid.transform @ (400, 400)
    bounds = [str(edge) for edge in (west, north - 960, west + 960, north)]
    code = "import sys; sys.modules['torch'] = None; from geoinfer.cli.main import main; main()"
    command = [sys.executable, "-c", code, "robustness", sample, "--bounds", *bounds]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    page = Page(tmp_path / "sentinel2.robustness.html")
    assert "over 46 corruptions" in printed and printed.splitlines()[0] in page.text
    assert page.is_inert and page.tags.count("img") == 7 and page.tags.count("svg") == 4
