"""The Python interface gives the command's map."""

import subprocess
import sys

import numpy as np
import pytest
import rasterio
import rioxarray
from affine import Affine

import geoinfer as api
from toys import UTM, painted, read_map, write_scene


@pytest.fixture(scope="module")
def expected(geoinfer, sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("expected") / "map.tif"
    geoinfer("classify", sample, "-o", path, "--confidence")
    return path


def test_the_result_is_lazy_and_georeferenced(sample, expected):
    result = api.classify(sample, confidence=True, tile_size=300)
    assert result.classes.chunks[0][0] == 300
    with rasterio.open(sample) as scene:
        assert (result.rio.crs, result.rio.transform()) == (scene.crs, scene.transform)
    assert np.array_equal(result.classes, read_map(expected))
    assert np.array_equal(result.confidence, read_map(expected.with_suffix(".confidence.tif")))


def test_write_map_writes_the_commands_files(sample, expected, tmp_path):
    api.write_map(api.classify(api.open_scene(sample)), tmp_path / "map.tif")
    for suffix in (".tif", ".png", ".tif.aux.xml"):
        assert (tmp_path / "map").with_suffix(suffix).read_bytes() == expected.with_suffix(
            suffix
        ).read_bytes()


@pytest.mark.parametrize("chunks", [None, 256])
def test_a_data_array_gives_the_files_map(sample, expected, chunks):
    assert np.array_equal(
        api.classify(rioxarray.open_rasterio(sample, chunks=chunks)).classes, read_map(expected)
    )


@pytest.mark.parametrize("computed", [False, True])
def test_a_cut_and_edited_result_is_written_as_it_now_is(sample, expected, tmp_path, computed):
    result = api.classify(sample, tile_size=200)
    part = (result.compute() if computed else result).isel(y=slice(100, 450), x=slice(30, 333))
    part["classes"] = part.classes.where(part.classes != 2)
    api.write_map(part, tmp_path / "part.tif")
    with rasterio.open(tmp_path / "part.tif") as written, rasterio.open(expected) as whole:
        cut = whole.read(1)[100:450, 30:333]
        assert np.array_equal(written.read(1), np.where(cut == 2, 0, cut))
        assert written.transform.almost_equals(whole.transform @ Affine.translation(30, 100))
        assert written.colormap(1) == whole.colormap(1)


def test_an_edit_in_place_is_written_and_needs_a_name(sample, tmp_path):
    result = api.classify(sample)
    result["classes"][:10] = 77
    with pytest.raises(api.GeoinferError, match="class 77"):
        api.write_map(result, tmp_path / "map.tif")


def test_a_rotated_result_is_stored_in_its_place(toy_models, tmp_path):
    transform = UTM @ Affine.rotation(42)
    scene = write_scene(tmp_path / "s.tif", painted(np.ones((20, 30))), transform=transform)
    result = api.classify(scene, toy_models["dense"], scale=1e-4, offset=0).compute()
    api.write_map(result, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as written:
        assert written.transform == transform
    api.write_map(result.isel(x=slice(5, None), y=slice(None, None, -1)), tmp_path / "cut.tif")
    with rasterio.open(tmp_path / "cut.tif") as written:
        assert written.xy(0, 0) == pytest.approx(transform @ (5.5, 19.5), abs=1e-6)
        assert written.xy(19, 3) == pytest.approx(transform @ (8.5, 0.5), abs=1e-6)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda result: result.isel(x=[0, 1, 2, 9]), "evenly spaced"),
        (lambda result: result.isel(y=slice(0, 0)), "north to south"),
        (lambda result: result.expand_dims("time"), "nothing else"),
        (lambda result: result.assign_attrs(CLASS_NAMES={300: "red"}), "CLASS_NAMES"),
        (lambda result: result.compute(), "one of the inputs"),
    ],
)
def test_results_that_cannot_be_stored_there(toy_models, tmp_path, edit, cause):
    scene = write_scene(tmp_path / "s.tif", painted(np.ones((20, 30))))
    result = api.classify(scene, toy_models["dense"], scale=1e-4, offset=0)
    with pytest.raises(api.GeoinferError, match=cause):
        api.write_map(edit(result), scene, overwrite=True)


def test_the_command_loads_no_heavy_library_and_no_telemetry(sample, tmp_path):
    script = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from geoinfer.cli.main import main
main(["classify", {str(sample)!r}, "-q", "-o", {str(tmp_path / "m.tif")!r}], standalone_mode=False)
print(os.environ["ORT_DISABLE_TELEMETRY"], *{{"torch", "xarray", "pandas", "distributed"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1"]


def test_plain_pictures_give_no_warning_but_the_callers_own_files_still_do(toy_models, tmp_path):
    write_scene(tmp_path / "plain.tif", painted(np.ones((20, 30))), crs=None, transform=None)
    script = f"""
import warnings, rasterio
warnings.simplefilter("always", rasterio.errors.NotGeoreferencedWarning)
import geoinfer
scene = geoinfer.open_scene("plain.tif", scale=1e-4, offset=0)
geoinfer.write_map(geoinfer.classify(scene, {str(toy_models["dense"])!r}), "map.tif", vector="p.gpkg")
geoinfer.sample("map.tif", "points.csv")
rasterio.open("plain.tif")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("NotGeoreferencedWarning")) == (0, 1), done.stderr


def test_training_without_torch_says_what_to_install(sample, tmp_path):
    script = f"""
import sys
sys.modules["torch"] = None
import geoinfer, geoinfer_training
from geoinfer.cli.main import main
for verb, first in (("train", "aerial"), ("pretrain", {str(sample)!r}), ("train", "radar")):
    try:
        getattr(geoinfer_training, verb)(first, {str(sample)!r}, "run")
    except geoinfer.GeoinferError as error:
        print(error)
main(["train", "aerial", {str(sample)!r}, "-o", "run"])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    advice = "This command needs torch. In the geoinfer checkout, run: pip install '.[train]'"
    unknown = "There is no method 'radar'. Use one of: multispectral, aerial, hyperspectral."
    assert done.stdout.splitlines() == [advice, advice, unknown]
    assert done.stderr == f"Error: {advice}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="sets CPU affinity")
def test_workers_follow_the_cpus_that_the_process_may_use():
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from geoinfer.engine.execution import usable_cpus
print(usable_cpus())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1"]
