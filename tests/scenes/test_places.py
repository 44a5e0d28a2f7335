"""Where a scene lies, how large its pixels are, and which files and addresses make it up."""

import json
import os
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine
from PIL import Image
from rasterio.crs import CRS

import scene_forms as forms
from geoinfer.errors import GeoinferError, SceneError
from geoinfer.scenes import ReadOptions, find_scenes, limits, open_scene
from geoinfer.vectors import read_vector
from scene_forms import ESA, UTM, decided, save


@pytest.mark.parametrize("name", ["my item.json", "my scene.tif"])
def test_secrets_stay_out_of_messages_and_records(geoinfer, tmp_path, server, name):
    url = f"{server.replace('://', '://me:SECRET@')}/{name}?sig=SECRET 2"
    result = geoinfer("batch", url, "-o", tmp_path / "out", status=1)
    told = result.stdout + result.stderr + (tmp_path / "out" / "batch.jsonl").read_text()
    assert name in told and "SECRET" not in told
    assert f"/{name}?sig=SECRET 2".replace(" ", "%20") in (tmp_path / "requests.log").read_text()


@pytest.mark.parametrize("transform", [UTM @ Affine.rotation(20), UTM @ Affine.shear(10, 0)])
@pytest.mark.parametrize("chunks", [None, 100])
def test_a_cut_of_a_rotated_array_keeps_its_place(stack, tmp_path, transform, chunks):
    array = rioxarray.open_rasterio(save(tmp_path / "s.tif", stack, ESA, transform=transform), chunks=chunks)
    assert open_scene(array).grid.transform == transform
    cut = open_scene(array[:, :29:-1, 30::2].transpose("x", "y", "band")).grid.transform
    for (column, row), (source_column, source_row) in {(0, 0): (30, 239), (5, 7): (40, 232)}.items():
        centre = transform @ (source_column + 0.5, source_row + 0.5)
        assert cut @ (column + 0.5, row + 0.5) == pytest.approx(centre, abs=1e-4)
    with pytest.raises(SceneError, match="evenly spaced"):
        open_scene(array[:, [0, 1, 50]])


def test_every_scene_in_a_mixed_folder_is_found(stack, tmp_path):
    small, top = stack[:, :12, :12], tmp_path / "in"
    forms.band_folder(top, small)
    save(top / "TCI.tif", small[:3])
    save(top / "NDVI.tif", small[:1])
    save(top / "QI_DATA" / "detectors.tif", small[:1])
    save(tmp_path / "neighbour.tif", small)
    save(tmp_path / "elsewhere" / "b.tif", small)
    for name, target in {"2023": "../elsewhere", "again": "2024", "lost": "../gone", "up": ".."}.items():
        (top / name).symlink_to(target)
    south, north = save(top / "2024" / "south.tif", small), save(top / "north.tif", small)
    erdas = save(top / "erdas.img", small, driver="HFA")
    assert find_scenes(top) == [top, top / "2023" / "b.tif", south, erdas, top / "lost", north]


def test_a_locked_folder_is_reported(geoinfer, stack, tmp_path, monkeypatch):
    locked = save(tmp_path / "in" / "locked" / "s.tif", stack[:, :12, :12]).parent

    def denying(list_folder):
        """Permissions do not bind root, as which tests often run."""

        def run(path="."):
            if str(path) == str(locked):
                raise PermissionError(13, "Permission denied", str(path))
            return list_folder(path)

        return run

    monkeypatch.setattr(os, "scandir", denying(os.scandir))
    monkeypatch.setattr(os, "listdir", denying(os.listdir))
    geoinfer("batch", tmp_path / "in", "-o", tmp_path / "out", status=1)
    assert "locked: Permission denied" in json.loads((tmp_path / "out" / "batch.jsonl").read_text())["error"]


def placed_picture(folder, photo, step, origin=(500_000, 4_000_000)):
    Image.fromarray(photo.transpose(1, 2, 0)).save(folder / "p.png")
    (folder / "p.pgw").write_text("\n".join(map(str, (step, 0, 0, -step, *origin))))
    return folder / "p.png"


def test_a_world_file_without_a_coordinate_system(refusal, photo, tmp_path):
    path = placed_picture(tmp_path, photo, 10)
    assert open_scene(path).pixel_size == (10, 10)
    assert "taken as metres" in decided(open_scene(path), "pixel size").reason
    assert "pixels of 10 m" in refusal(path)
    assert "--pixel-size" in refusal(placed_picture(tmp_path, photo, 0.0001, (-75, 36)))
    assert open_scene(path, ReadOptions(pixel_size=9)).pixel_size == (9, 9)
    assert open_scene(placed_picture(tmp_path, photo, 1, (0, 0))).pixel_size is None


def test_a_prj_beside_a_picture(refusal, photo, tmp_path):
    path, projection = placed_picture(tmp_path, photo, 10), tmp_path / "p.prj"
    projection.write_text(CRS.from_epsg(32618).to_wkt(version="WKT1_ESRI") + "\r\n", "utf-8-sig")
    scene = open_scene(path)
    assert scene.grid.crs.to_epsg() == 32618 and str(projection) in scene.files
    projection.write_text("UTM 18")
    assert "p.prj" in refusal(path)


def test_a_local_coordinate_system_in_feet(photo, tmp_path):
    path = save(tmp_path / "p.tif", photo, crs=CRS.from_wkt('LOCAL_CS["site",UNIT["foot",0.3048]]'))
    assert open_scene(path).pixel_size == pytest.approx((3.048, 3.048))


@pytest.mark.parametrize("name", ["scale", "offset", "pixel_size"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300, "1"])
def test_options_that_are_not_usable_numbers(name, value):
    with pytest.raises(SceneError, match=name.replace("_", "-")):
        ReadOptions(**{name: value})


def test_a_scale_of_nothing(refusal, sample):
    assert "--scale cannot be" in refusal(sample, "--scale", "1e-320", "--offset", "1")
    with pytest.raises(SceneError, match="--scale"):
        ReadOptions(scale=0)


def test_the_limit_of_a_vrt_counts_a_file_once(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VRT_SOURCES", 2)
    for name in "abc":
        save(tmp_path / f"{name}.tif", stack[:1])
    path = forms.vrt(tmp_path / "s.vrt", {"a.tif": 1, "b.tif": 1, "c.tif": 1}, stack.shape[1:])
    with pytest.raises(SceneError, match="more than 2 sources"):
        open_scene(path)
    path.write_text(path.read_text().replace("c.tif", "a.tif"))
    assert len(open_scene(path).bands) == 3


def test_an_external_mask_is_among_the_files(stack, tmp_path):
    path = save(tmp_path / "s.tif", stack[:1])
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK="NO"), rasterio.open(path, "r+") as raster:
        raster.write_mask(stack[0] > 0)
    for source in (path, forms.vrt(tmp_path / "s.vrt", {"s.tif": 1}, stack.shape[1:])):
        assert f"{path}.msk" in open_scene(source).files


@pytest.mark.parametrize("name", ["done!/v.shp", "wow!v.gpkg", "v;2.gpkg", "done!/v.zip"])
def test_vector_files_with_awkward_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    geopandas.GeoSeries([shapely.Point(0, 0)], crs=4326).to_file("v.gpkg")
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    Path("plain").mkdir()
    suffix = path.suffix.replace(".zip", ".shp")
    geopandas.GeoSeries([shapely.Point(1, 2)], crs=32618).to_file(f"plain/v{suffix}")
    if path.suffix == ".zip":
        shutil.make_archive(path.with_suffix(""), "zip", "plain")
    else:
        for part in Path("plain").iterdir():
            part.rename(path.with_suffix(part.suffix))
    for typed in (name, f"~/{name}"):
        features = read_vector(Path(typed))
        assert (features.geometry.tolist(), features.crs.to_epsg()) == ([shapely.Point(1, 2)], 32618)


def test_a_vector_file_with_too_long_a_name():
    with pytest.raises(GeoinferError, match="Check the path"):
        read_vector(Path("y" * 300))
