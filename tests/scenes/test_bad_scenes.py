"""Damaged, incomplete, oversized and hostile input gets one clear message, and no map."""

import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import scipy.io
from PIL import Image

import scene_forms as forms
from geoinfer.errors import SceneError
from geoinfer.scenes import ReadOptions, open_scene
from geoinfer.scenes.pixels.layers import CHUNKS
from scene_forms import ESA, read_all, save

SUFFIXES = [".tif", ".jp2", ".vrt", ".png", ".zip", ".npy", ".mat", ".json", ".hdr"]


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "not exist"), (b"", "empty"), (b"<html>Sign in" * 20, "")]
)
def test_a_missing_empty_or_foreign_file(refusal, tmp_path, suffix, content, cause):
    path = tmp_path / f"scene{suffix}"
    if content is not None:
        path.write_bytes(content)
    message = refusal(path)
    assert path.name in message and cause in message


WHOLE = {
    "tiff": lambda at, stack: save(at / "s.tif", stack, ESA),
    "cog": lambda at, stack: save(at / "s.tif", stack, ESA, driver="COG", blocksize=128),
    "jp2": lambda at, stack: save(at / "s.jp2", stack, **forms.LOSSLESS),
    "png": lambda at, stack: Image.fromarray(stack[:3].T.astype(np.uint8)).save(at / "s.png") or at / "s.png",
    "jpeg": lambda at, stack: (
        Image.fromarray(stack[:3].T.astype(np.uint8)).save(at / "s.jpg") or at / "s.jpg"
    ),
    "envi": lambda at, stack: forms.envi(at / "s.img", stack).with_suffix(".img"),
    "zip": lambda at, stack: forms.zipped(forms.band_folder(at / "s", stack)),
    "npy": lambda at, stack: np.save(at / "s.npy", stack) or at / "s.npy",
    "mat": lambda at, stack: (
        scipy.io.savemat(at / "s.mat", {"cube": stack}, do_compression=True) or at / "s.mat"
    ),
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_truncated_file(refusal, stack, tmp_path, form):
    path = truncate(WHOLE[form](tmp_path, stack))
    message = refusal(path)
    assert path.name in message and "truncated" in message


def test_a_product_with_a_lost_or_truncated_band(refusal, stack, tmp_path):
    product = forms.safe(tmp_path, stack, "L2A")
    next(product.rglob("*SCL_20m.jp2")).unlink()
    next(product.rglob("*SCL_60m.jp2")).unlink()
    assert "--no-cloud-mask" in refusal(product)
    assert open_scene(product, ReadOptions(cloud_mask=False)).sensor == "sentinel2"
    assert "B11_20m.jp2" in refusal(
        truncate(next(product.rglob("*B11_20m.jp2"))).parents[4], "--no-cloud-mask"
    )
    next(product.rglob("*B04_10m.jp2")).unlink()
    assert "missing band files: B04" in refusal(product, "--no-cloud-mask")


def test_an_item_or_vrt_with_a_lost_band(refusal, stack, tmp_path, server):
    item = forms.stac_item(tmp_path, stack, "earth-search")
    stacked = forms.vrt(tmp_path / "s.vrt", {"B02.tif": 1, "B11.tif": 2}, stack.shape[1:])
    (tmp_path / "B11.tif").unlink()
    for source in (item, stacked, f"{server}/item.json"):
        assert "B11.tif" in refusal(source)


def test_band_files_that_do_not_belong_together(refusal, stack, tmp_path):
    folder = forms.band_folder(tmp_path / "s", stack, "june_{}.tif")
    save(folder / "june_B04.tif", stack[3:4], transform=forms.UTM @ forms.Affine.translation(100, 0))
    assert "same ground" in refusal(folder)
    assert "more than once" in refusal(forms.band_folder(folder, stack, "july_{}.tif"))
    assert "geoinfer batch" in refusal(tmp_path)


def test_a_dropped_connection_is_an_error_not_a_hole(stack, tmp_path, server):
    save(tmp_path / "s.tif", np.tile(stack, (1, 5, 5)), ESA, tiled=True)
    scene = open_scene(f"{server}/s.tif?signature=secret")
    CHUNKS.reset()
    (tmp_path / "drop").touch()
    with pytest.raises(SceneError, match=r"s\.tif.*connection") as caught:
        read_all(scene)
    assert "secret" not in str(caught.value)


def tiff_header(path, side, count):
    fields = {256: side, 257: side, 258: 16, 262: 1, 273: 8, 277: count, 278: side, 279: 8}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
    path.write_bytes(b"II*\0" + struct.pack("<IH", 8, len(fields)) + entries + bytes(4))
    return path


@pytest.mark.parametrize(("side", "count"), [(2_000_000, 1), (500_000, 13), (16, 60_000)])
def test_an_absurd_header(refusal, stack, tmp_path, side, count):
    assert "limit" in refusal(tiff_header(tmp_path / "s.tif", side, count))
    assert "s.img" in refusal(forms.envi(tmp_path / "s.img", stack, samples=side, lines=side, bands=count))
    with (tmp_path / "s.npy").open("wb") as stream:
        shape = (side, side, count)
        np.lib.format.write_array_header_1_0(stream, {"descr": "<u2", "fortran_order": False, "shape": shape})
    assert "s.npy" in refusal(tmp_path / "s.npy")


def test_an_absurd_vrt_and_one_that_holds_itself(refusal, stack, tmp_path):
    save(tmp_path / "a.tif", stack[:1])
    assert "limit" in refusal(forms.vrt(tmp_path / "s.vrt", {"a.tif": 1}, (10**9, 10**9)))
    assert "loop" in refusal(forms.vrt(tmp_path / "s.vrt", {"s.vrt": 1}, (10, 10)))


def test_metadata_that_unpacks_to_too_much(refusal, tmp_path):
    with zipfile.ZipFile(tmp_path / "s.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("s.SAFE/MTD_MSIL2A.xml", b" " * 2**26)
    assert "limit" in refusal(tmp_path / "s.zip")


class LeavesATrace:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_code_in_a_file_is_never_run(refusal, stack, tmp_path, monkeypatch):
    trace = tmp_path / "trace"
    np.save(tmp_path / "objects.npy", np.array([[[LeavesATrace(trace)]]]))
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(LeavesATrace(trace)))
    save(tmp_path / "a.tif", stack[:1])
    code = (
        "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>"
        f"<PixelFunctionCode>def f(*a, **k): open('{trace}', 'w')</PixelFunctionCode>"
    )
    forms.vrt(tmp_path / "s.vrt", {"a.tif": 1}, (240, 300), band=code, band_class="VRTDerivedRasterBand")
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    assert "never loaded" in refusal(tmp_path / "objects.npy")
    assert "never loaded" in refusal(tmp_path / "pickle.npy")
    assert "never runs" in refusal(tmp_path / "s.vrt")
    assert not trace.exists()


def test_a_local_file_cannot_send_us_to_a_server(refusal, stack, tmp_path, server):
    save(tmp_path / "a.tif", stack[:1])
    remote = forms.vrt(tmp_path / "remote.vrt", {f"/vsicurl/{server}/a.tif": 1}, (240, 300))
    service = tmp_path / "service.tif"
    service.write_text(f"<GDAL_WMTS><GetCapabilitiesUrl>{server}/a.xml</GetCapabilitiesUrl></GDAL_WMTS>")
    (tmp_path / "masked.tif.msk").write_text(service.read_text())
    folder = forms.band_folder(tmp_path / "bands", stack)
    (folder / "B04.tif").write_text(remote.read_text())
    with rasterio.open(save(tmp_path / "referring.tif", stack[:1]), "r+") as raster:
        raster.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=f"{server}/a.tif")
    shrunken = forms.vrt(tmp_path / "shrunken.vrt", {"referring.tif": 1}, (24, 30))
    shrunken.write_text(shrunken.read_text().replace('xSize="30" ySize="24"', 'xSize="300" ySize="240"', 1))
    for source in (
        shrunken,
        remote,
        forms.vrt(tmp_path / "plain.vrt", {f"{server}/a.tif": 1}, (240, 300)),
        forms.vrt(tmp_path / "nested.vrt", {"remote.vrt": 1}, (240, 300)),
        forms.vrt(tmp_path / "service.vrt", {"service.tif": 1}, (240, 300)),
        service,
        save(tmp_path / "masked.tif", stack),
        folder,
        forms.zipped(folder),
    ):
        refusal(source)
    assert not (tmp_path / "requests.log").exists()


def test_an_item_from_a_server_cannot_read_local_files_or_name_outputs(refusal, stack, tmp_path, server):
    path = forms.stac_item(tmp_path, stack, "earth-search")
    item = json.loads(path.read_text()) | {
        "id": "../../up",
        "links": [{"rel": "root", "href": f"{server}/root"}],
    }
    path.write_text(json.dumps(item))
    assert open_scene(path).name == "_.._up"
    assert not (tmp_path / "requests.log").exists()
    item["assets"]["red"]["href"] = (tmp_path / "B04.tif").as_uri()
    path.write_text(json.dumps(item))
    assert "only http(s)" in refusal(f"{server}/item.json")
