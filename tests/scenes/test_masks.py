"""Which pixels have data, and which are clear."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import ColorInterp

import scene_forms as forms
from geoinfer.grid import Box
from geoinfer.scenes import ReadOptions, open_scene
from scene_forms import ESA, TEN, read_all, save
from toys import read_map

COLOURS = ("red", "green", "blue")
ROWS, COLUMNS = np.indices((240, 300))


def test_scl_hides_its_six_codes_unless_turned_off(geoinfer, stack, tmp_path):
    codes = (COLUMNS // 20 % 12).astype(np.uint8)
    product = forms.safe(tmp_path, stack, "L2A", scl=codes)
    pixels = read_all(open_scene(product))
    assert np.array_equal(~pixels.clear, np.isin(codes, [0, 1, 3, 8, 9, 10]))
    assert pixels.valid.all() and pixels.values.all()
    assert read_all(open_scene(product, ReadOptions(cloud_mask=False))).clear.all()
    geoinfer("classify", product, "-o", tmp_path / "map.tif")
    assert not read_map(tmp_path / "map.tif")[~pixels.clear].any()


def test_qa60_in_a_real_export(shared):
    path = shared("scenes") / "ireland/2017-10-08.tif"
    with rasterio.open(path) as raster:
        blue, quality = raster.read([2, 14])
    pixels = read_all(open_scene(path))
    assert np.array_equal(pixels.valid, ~np.isnan(blue))
    assert np.array_equal(pixels.clear, quality == 0)


@pytest.mark.parametrize(("name", "fill"), [("SCL", 0), ("SCL", np.nan), ("QA60", np.nan)])
def test_a_dead_mask_hides_nothing(stack, tmp_path, name, fill):
    pixels = np.vstack([stack, np.full_like(stack[:1], fill, np.float32)])
    assert read_all(open_scene(save(tmp_path / "s.tif", pixels, (*ESA, name)))).clear.all()


@pytest.mark.parametrize("fill", [np.nan, np.inf, -9999, np.finfo(np.float64).min])
def test_one_untagged_nan_is_one_pixel_of_nodata(stack, tmp_path, fill):
    floats = stack.astype(np.float64)
    floats[3, 100, 100] = fill
    pixels = read_all(open_scene(save(tmp_path / "s.tif", floats, ESA)))
    assert np.argwhere(~pixels.valid).tolist() == [[100, 100]]
    assert np.isfinite(pixels.values).all()


@pytest.fixture(scope="module")
def swath(stack, tmp_path_factory):
    """Untagged zeros left of a diagonal, which each band meets 3 px further right than the one before."""
    ragged = np.stack(
        [np.where(3 * at > COLUMNS - ROWS // 2, 0, plane + 1000) for at, plane in enumerate(stack)]
    )
    return open_scene(save(tmp_path_factory.mktemp("swath") / "s.tif", ragged, ESA))


def test_a_ragged_swath_edge_leaves_no_fringe(swath):
    assert np.array_equal(read_all(swath).valid, COLUMNS - ROWS // 2 >= 36)


@given(st.integers(0, 239), st.integers(0, 200), st.integers(1, 60), st.integers(1, 60))
def test_validity_does_not_depend_on_the_window(swath, top, left, height, width):
    box = Box(top, left, top + height, left + width).overlap(swath.grid.box)
    assert np.array_equal(swath.read(box, TEN).valid, (COLUMNS - ROWS // 2 >= 36)[box.within(swath.grid.box)])


@pytest.mark.parametrize("nodata", [None, 0])
def test_zeros_in_some_bands_are_mapped_and_read_as_absent(stack, tmp_path, nodata):
    numbers = stack + 1000
    numbers[:, :, :20] = 0
    numbers[4:, 50:150, 40:200] = 0
    numbers[3, 200, 21] = 0
    pixels = read_all(open_scene(save(tmp_path / "s.tif", numbers, ESA, nodata=nodata)))
    assert np.array_equal(pixels.valid, COLUMNS >= 20)
    assert np.array_equal(pixels.values == 0, forms.pick(numbers, TEN) == 0)


@pytest.mark.parametrize(("fill", "nodata"), [(0, None), (0, 0), (np.nan, None), (-32768, -32768)])
@pytest.mark.parametrize("names", [ESA, None])
def test_a_dead_band_is_absent_and_blanks_nothing(stack, tmp_path, fill, nodata, names):
    floats = stack + np.float32(1000)
    floats[[7, 11]] = fill
    scene = open_scene(save(tmp_path / "s.tif", floats, names, nodata=nodata))
    pixels = read_all(scene, ["B04", "B08", "B11"])
    assert scene.absent == ("B08", "B11")
    assert pixels.valid.all() and pixels.values[0].all() and not pixels.values[1:].any()


def test_a_real_cube_with_empty_bands_is_not_empty(shared):
    scene = open_scene(shared("scenes") / "hyperspectral/enmap_tile.tif")
    assert read_all(scene, [band.name for band in scene.bands]).valid.all()


@pytest.mark.parametrize("sparse", [True, False])
def test_a_speck_of_data_in_an_empty_scene_is_found(stack, tmp_path, sparse):
    side = 40_000 if sparse else 2048
    layout = {
        "tiled": True,
        "compress": "zstd",
        "sparse_ok": sparse,
        "crs": "EPSG:32618",
        "transform": forms.UTM,
    }
    with rasterio.open(tmp_path / "s.tif", "w", "GTiff", side, side, 13, dtype="uint16", **layout) as raster:
        raster.write(stack[:, :3, :3] + 1000, window=((2001, 2004), (1, 4)))
        raster.descriptions = ESA
    scene = open_scene(tmp_path / "s.tif")
    assert (scene.absent, scene.bands[0].offset) == ((), -0.1)


def test_a_band_with_data_only_outside_the_sample_is_alive(stack, tmp_path):
    numbers = np.tile(stack[[1, 2, 3, 7]], (1, 10, 10))
    numbers[3, 1:] = 0
    scene = open_scene(save(tmp_path / "s.tif", numbers, ("B02", "B03", "B04", "B08"), tiled=True))
    assert scene.absent == ()


@pytest.mark.parametrize("fill", [0, np.nan])
def test_an_empty_scene(refusal, tmp_path, fill):
    assert "holds no data" in refusal(
        save(tmp_path / "s.tif", np.full((13, 600, 600), fill, np.float32), ESA)
    )


def test_near_infrared_tagged_as_alpha_masks_nothing(shared, tmp_path):
    with rasterio.open(shared("scenes") / "aerial/naip_t1.tif") as raster:
        naip, colours = raster.read(), raster.colorinterp
    naip[3, :40] = 0
    scene = open_scene(save(tmp_path / "naip.tif", naip, colorinterp=colours))
    assert colours[3] == ColorInterp.alpha
    assert scene.bands[3].name == "nir"
    assert read_all(scene, COLOURS).valid.all()


@pytest.mark.parametrize("opaque", [np.uint8(255), np.uint16(65535)])
def test_true_alpha_masks(photo, tmp_path, opaque):
    colours = [ColorInterp[name] for name in (*COLOURS, "alpha")]
    path = save(tmp_path / "p.tif", np.vstack([photo, [(ROWS < COLUMNS) * opaque]]), colorinterp=colours)
    assert np.array_equal(
        read_all(open_scene(path, ReadOptions(cloud_mask=False)), COLOURS).valid, ROWS < COLUMNS
    )


@pytest.mark.parametrize("is_inside", [True, False])
def test_an_internal_mask(stack, tmp_path, is_inside):
    path = save(tmp_path / "s.tif", stack, ESA)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_inside), rasterio.open(path, "r+") as raster:
        raster.write_mask(ROWS < COLUMNS)
    assert np.array_equal(read_all(open_scene(path)).valid, ROWS < COLUMNS)


def test_a_black_border_is_nodata_and_a_black_shadow_is_not(photo, tmp_path):
    picture = np.where(ROWS + COLUMNS < 100, 0, photo)
    picture[:, 150:160, 150:170] = 0
    assert np.array_equal(
        read_all(open_scene(save(tmp_path / "p.tif", picture)), COLOURS).valid, ROWS + COLUMNS >= 100
    )


def test_white_as_nodata_needs_all_three_colours(photo, tmp_path):
    picture = np.minimum(photo, 254)
    picture[:, :10] = picture[0, :20] = 255
    assert np.array_equal(
        read_all(open_scene(save(tmp_path / "p.tif", picture, nodata=255)), COLOURS).valid, ROWS >= 10
    )
