"""Windows, threads and the cache: the right pixels, each decoded once."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.env import get_gdal_config

import scene_forms as forms
from geoinfer.errors import SceneError
from geoinfer.grid import Box
from geoinfer.scenes import ReadOptions, open_scene
from geoinfer.scenes.pixels import gdal_store, layers
from geoinfer.scenes.pixels.layers import CHUNKS
from geoinfer.scenes.readers import raster as raster_reader
from scene_forms import ESA, TEN, pick, read_all, save
from toys import RGB, write_scene

AS_STORED = ReadOptions(scale=1, offset=0)
CORNERS = {"B02": (1, 0, 0), "B05": (2, 1, 0), "B01": (6, 5, 2)}


@pytest.fixture(scope="module")
def staggered(tmp_path_factory):
    """Bands of 10, 20 and 60 m whose grids start at different corners, and their pixels at 10 m."""
    folder, rng, expected = tmp_path_factory.mktemp("staggered"), np.random.default_rng(0), []
    for band, (step, left, up) in CORNERS.items():
        plane = rng.integers(1, 9000, (-(-(700 + up) // step), -(-(1300 + left) // step)), np.uint16)
        transform = forms.UTM @ Affine.translation(-left, -up) @ Affine.scale(step)
        save(folder / f"{band}.tif", plane[None], transform=transform, tiled=True)
        expected.append(np.kron(plane, np.ones((step, step)))[up : up + 700, left : left + 1300])
    return open_scene(folder, AS_STORED), np.stack(expected)


@given(st.integers(0, 699), st.integers(0, 1299), st.integers(1, 700), st.integers(1, 1300))
def test_any_window_of_mixed_resolutions_is_that_cut_of_the_whole(staggered, top, left, height, width):
    scene, expected = staggered
    box = Box(top, left, top + height, left + width).overlap(scene.grid.box)
    assert np.array_equal(scene.read(box, list(CORNERS)).values, expected[:, *box.within(scene.grid.box)])


@pytest.fixture
def decoded(monkeypatch):
    """Pixels decoded so far, by the index of the band."""
    calls, read = [], gdal_store._read

    def counting(dataset, indexes, box):
        calls.append(dict.fromkeys(indexes, box.shape[0] * box.shape[1]))
        return read(dataset, indexes, box)

    monkeypatch.setattr(gdal_store, "_read", counting)
    return lambda: sum(map(Counter, calls), Counter())


def read_in_threads(scene, bands):
    whole = scene.grid.box
    tiles = [
        Box(top, left, top + 200, left + 200).grow(20).overlap(whole)
        for top in range(0, whole.bottom, 200)
        for left in range(0, whole.right, 200)
    ]
    values = np.empty((len(bands), *whole.shape), np.float32)
    with ThreadPoolExecutor(8) as pool:
        for tile, pixels in zip(tiles, pool.map(lambda tile: scene.read(tile, bands), tiles), strict=True):
            values[:, *tile.within(whole)] = pixels.values
    return values


LAYOUTS = {
    "tiles by band": {"tiled": True, "interleave": "band"},
    "tiles by pixel": {"tiled": True, "interleave": "pixel"},
    "strips by pixel": {"interleave": "pixel"},
    "one strip by band": {"interleave": "band", "blockysize": 720},
    "one strip by pixel": {"interleave": "pixel", "blockysize": 720},
}


@pytest.mark.parametrize("blocks_fit", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_eight_threads_decode_each_block_once(stack, tmp_path, decoded, monkeypatch, layout, blocks_fit):
    if not blocks_fit:
        monkeypatch.setattr(raster_reader, "_MAX_CHUNK_BYTES", 2**20)
    numbers = np.tile(stack, (1, 3, 4))
    path = save(tmp_path / "s.tif", numbers, ESA, compress="zstd", zstd_level=1, **LAYOUTS[layout])
    assert np.array_equal(read_in_threads(open_scene(path, AS_STORED), TEN), pick(numbers, TEN))
    assert max(decoded().values()) == numbers[0].size


def test_eight_threads_read_a_vrt(stack, tmp_path):
    numbers = np.tile(stack, (1, 4, 4))
    forms.band_folder(tmp_path, numbers, bands=TEN, tiled=True, compress="zstd", zstd_level=1)
    files = {f"{band}.tif": forms.METRES[band] // 10 for band in TEN}
    scene = open_scene(forms.vrt(tmp_path / "s.vrt", files, numbers.shape[1:]), AS_STORED)
    CHUNKS.reset()
    assert np.array_equal(read_in_threads(scene, TEN), pick(numbers, TEN))


def test_bands_that_nobody_asks_for_are_not_decoded(stack, tmp_path, decoded):
    numbers = np.where(np.arange(300) < 50, 0, stack)
    scene = open_scene(save(tmp_path / "s.tif", numbers, ESA, interleave="band"))
    CHUNKS.reset()
    sampled = decoded()
    read_all(scene)
    assert [ESA[index] for index in sorted(decoded() - sampled)] == list(TEN)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_large_picture_in_one_stream_is_decoded_once(photo, tmp_path, decoded, monkeypatch, suffix):
    monkeypatch.setattr(raster_reader, "_MAX_CHUNK_BYTES", 2**20)
    picture = np.tile(photo, (1, 9, 3))
    options = {"compression": "packbits", "strip_size": 2**30, "compress_level": 1}
    Image.fromarray(picture.transpose(1, 2, 0)).save(tmp_path / f"p{suffix}", **options)
    scene = open_scene(tmp_path / f"p{suffix}")
    assert isinstance(scene.delivery.base.store, gdal_store.SpooledStore)
    np.testing.assert_allclose(read_in_threads(scene, ("red", "green", "blue")), picture / 255, rtol=1e-6)
    assert max(decoded().values()) == picture[0].size


def test_a_cache_smaller_than_one_read_changes_nothing(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(CHUNKS, "budget", 100_000)
    monkeypatch.setattr(layers, "MAX_CACHE_BYTES", 100_000)
    scene = open_scene(save(tmp_path / "s.tif", stack, ESA, tiled=True, interleave="band"), AS_STORED)
    assert np.array_equal(read_in_threads(scene, TEN), pick(stack, TEN))


@pytest.mark.parametrize("nodata", [None, 0, 1234, 65535])
@pytest.mark.parametrize("interleave", ["band", "pixel"])
def test_the_stored_type_changes_no_bit(tmp_path, monkeypatch, nodata, interleave):
    stored = np.random.default_rng(0).integers(1, 9000, (3, 64, 96))
    stored[:, :, :32] = 0
    stored[1, 32:] = 0
    stored[0, 5, 70], stored[2, 9, 80] = 1234, 65535
    blank = (stored == 0) | (stored == 65535)
    profile = {"nodata": nodata, "interleave": interleave, "tiled": True, "blockxsize": 16, "blockysize": 16}
    monkeypatch.setattr(CHUNKS, "budget", 4000)
    monkeypatch.setattr(layers, "MAX_CACHE_BYTES", 0)
    for box in (Box(0, 0, 64, 96), Box(0, 0, 64, 32), Box(32, 32, 64, 96), Box(12, 40, 30, 60)):
        reads = []
        for dtype in ("uint16", "int32", "float32"):
            path = write_scene(tmp_path / f"{dtype}.tif", stored.astype(dtype), **profile)
            reads.append(open_scene(path, ReadOptions(scale=1e-4, offset=-0.1)).read(box, RGB))
        expected = np.where(blank | (stored == nodata), 0, (stored - 1000) / 1e4)
        assert reads[0].values == pytest.approx(expected[:, *box.within(Box(0, 0, 64, 96))], abs=1e-6)
        assert all(np.array_equal(read.values, reads[0].values) for read in reads)
        assert all(np.array_equal(read.valid, reads[0].valid) for read in reads)


def test_a_rewritten_file_is_never_served_stale(stack, tmp_path, server):
    path = tmp_path / "s.tif"
    for source in (path, f"{server}/s.tif"):
        for numbers in (stack, stack + 1):
            os.utime(save(path, numbers, ESA), (0, 0))
            assert np.array_equal(read_all(open_scene(source, AS_STORED)).values, pick(numbers, TEN))


def test_a_file_that_changes_under_an_open_scene_is_an_error(stack, tmp_path):
    np.save(tmp_path / "s.npy", stack)
    scene = open_scene(tmp_path / "s.npy")
    np.save(tmp_path / "s.npy", stack[:, :100])
    CHUNKS.reset()
    with pytest.raises(SceneError, match="changed while"):
        read_all(scene)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts open files as Linux lists them")
def test_many_scenes_leave_few_files_open_and_gdal_as_it_was(stack, tmp_path):
    path = save(tmp_path / "s.tif", stack[:, :16, :16], ESA)
    before = len(list(Path("/proc/self/fd").iterdir())), get_gdal_config("GDAL_CACHEMAX")
    scenes = [open_scene(path) for _ in range(100)]
    assert all(read_all(scene).valid.all() for scene in scenes)
    assert len(list(Path("/proc/self/fd").iterdir())) <= before[0] + 32
    assert get_gdal_config("GDAL_CACHEMAX") == before[1]
    assert get_gdal_config("CPL_VSIL_CURL_ALLOWED_FILENAME") is None


def test_a_window_of_a_remote_cog_fetches_little_of_it(stack, tmp_path, server):
    plane = np.tile(stack[7:8], (1, 20, 16))
    path = save(tmp_path / "s.tif", plane, driver="COG", compress="none", overview_resampling="nearest")
    with rasterio.open(path) as raster:
        assert raster.overviews(1)
    values = open_scene(f"{server}/s.tif").read(Box(600, 600, 700, 700), ["band1"]).values
    assert np.array_equal(values, plane[:, 600:700, 600:700])
    fetched = sum(int(line.split()[2]) for line in (tmp_path / "requests.log").read_text().splitlines())
    assert fetched < path.stat().st_size / 10
