"""One scene in every form gives the clean file's reflectance and map."""

import gzip
import pickle
import zipfile

import numpy as np
import pystac
import pytest
import rasterio
import rioxarray
import scipy.io
import xarray
from affine import Affine
from PIL import Image

import scene_forms as forms
from geoinfer.errors import SceneError
from geoinfer.scenes import ReadOptions, find_scenes, is_scene, open_chips, open_scene
from scene_forms import ESA, L2A, TEN, UTM, pick, read_all, save
from toys import read_map

SHORT = [band.replace("B0", "B") for band in ESA]


def earth_engine(folder, stack):
    extras = np.stack([np.zeros(stack.shape[1:]), np.full(stack.shape[1:], -0.3)])
    names = [f"{name}_median" for name in (*SHORT, "QA60", "NDVI")]
    return save(folder / "s.tif", np.vstack([stack / 10_000, extras]).astype(np.float32), names)


def stacked_vrt(folder, stack):
    forms.band_folder(folder, stack)
    files = {f"{band}.tif": forms.METRES[band] // 10 for band in reversed(TEN)}
    return forms.vrt(folder / "s.vrt", files, stack.shape[1:])


def gzipped_envi(folder, stack):
    header = forms.envi(folder / "s.bsq", stack, file_compression=1, band_names=ESA)
    (folder / "s.bsq").write_bytes(gzip.compress((folder / "s.bsq").read_bytes(), 1))
    return header


def saved_array(path, array):
    scipy.io.savemat(path, {"cube": array, "note": "text"}) if path.suffix == ".mat" else np.save(path, array)
    return path


FORMS = {
    "cog": lambda at, stack: save(at / "s.tif", stack, ESA, driver="COG", blocksize=128),
    "awkward file name": lambda at, stack: save(at / "s.tif", stack, ESA).rename(at / "é #1?! [a]{b}.TIF"),
    "unnamed": lambda at, stack: save(at / "s.tif", stack),
    "unnamed, B8A last, offset": lambda at, stack: save(at / "s.tif", pick(stack, sorted(ESA)) + 1000),
    "unnamed, 12 bands, offset": lambda at, stack: save(at / "s.tif", pick(stack, L2A) + 1000),
    "unnamed, B11 before B2": lambda at, stack: save(at / "s.tif", stack[np.argsort(SHORT)]),
    "unnamed with SCL": lambda at, stack: save(
        at / "s.tif", np.vstack([pick(stack, L2A), stack[:1] * 0 + 4])
    ),
    "counted names": lambda at, stack: save(at / "s.tif", stack, [f"Band {n}" for n in range(1, 14)]),
    "common names": lambda at, stack: save(at / "s.tif", stack, forms.EARTH_SEARCH.upper().split()),
    "reversed, lower case": lambda at, stack: save(
        at / "s.tif", stack[::-1], [n.lower() for n in SHORT[::-1]]
    ),
    "ten bands, offset": lambda at, stack: save(at / "s.tif", pick(stack, TEN) + 1000, TEN),
    "scale tags": lambda at, stack: save(
        at / "s.tif", stack + 1000, ESA, scales=[1e-4] * 13, offsets=[-0.1] * 13
    ),
    "stale scale tags": lambda at, stack: save(
        at / "s.tif", stack / 1e4, ESA, scales=[1e-4] * 13, offsets=[-0.1] * 13
    ),
    "earth engine": earth_engine,
    "jpeg 2000": lambda at, stack: save(at / "s.jp2", stack, **forms.LOSSLESS),
    "vrt": stacked_vrt,
    "band folder": lambda at, stack: forms.band_folder(at / "s", stack, "cloud_free_red_river_{}.tif"),
    "browser download": lambda at, stack: forms.zipped(
        forms.band_folder(at / "s", stack, "2023-08-15-00_00_Sentinel-2_L1C_{}_(Raw).tiff")
    ),
    "L1C SAFE, baseline 03.01": lambda at, stack: forms.safe(at, stack, "L1C", baseline="03.01"),
    "L1C SAFE by its metadata": lambda at, stack: forms.safe(at, stack, "L1C") / "MTD_MSIL1C.xml",
    "L2A SAFE in a folder": lambda at, stack: forms.safe(at / "s", stack, "L2A").parent,
    "L2A zip": lambda at, stack: forms.zipped(forms.safe(at, stack, "L2A")),
    "L1C deflated zip": lambda at, stack: forms.zipped(forms.safe(at, stack, "L1C"), zipfile.ZIP_DEFLATED),
    "earth search": lambda at, stack: forms.stac_item(at, stack, "earth-search"),
    "planetary computer": lambda at, stack: forms.stac_item(at, stack, "planetary-computer"),
    "copernicus": lambda at, stack: forms.stac_item(at, stack, "copernicus"),
    "envi header, wavelengths": lambda at, stack: forms.envi(
        at / "s.dat", stack[::-1], "bip", wavelength=forms.NANOMETRES[::-1], wavelength_units="Nanometers"
    ),
    "envi binary": lambda at, stack: forms.envi(at / "s.bil", stack, "bil").with_suffix(".bil"),
    "gzipped envi": gzipped_envi,
    "npy, bands first": lambda at, stack: saved_array(at / "s.npy", stack.astype(">u2")),
    "npy, bands last": lambda at, stack: saved_array(at / "s.npy", stack.transpose(1, 2, 0)),
    "mat": lambda at, stack: saved_array(at / "s.mat", stack.transpose(1, 2, 0)),
}


@pytest.fixture(scope="module")
def classes(geoinfer, tmp_path_factory):
    def run(scene, *options):
        path = tmp_path_factory.mktemp("map") / "map.tif"
        geoinfer("classify", scene, "-o", path, *options)
        return read_map(path)

    return run


@pytest.fixture(scope="module")
def clean(classes, stack, tmp_path_factory):
    found = classes(save(tmp_path_factory.mktemp("clean") / "clean.tif", stack, ESA))
    assert len(np.unique(found)) >= 3
    return found


def assert_reads_as(scene, stack):
    pixels = read_all(pickle.loads(pickle.dumps(scene)))
    assert scene.sensor == "sentinel2"
    assert pixels.clear.all()
    np.testing.assert_allclose(pixels.values, pick(stack, TEN) / 10_000, rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_map(form, stack, tmp_path, classes, clean):
    path = FORMS[form](tmp_path, stack)
    scene = open_scene(path)
    assert_reads_as(scene, stack)
    if path.suffix not in (".npy", ".mat"):
        assert (scene.grid.transform, scene.grid.crs.to_epsg()) == (UTM, 32618)
    assert np.mean(classes(path) == clean) >= 0.99


@pytest.mark.parametrize("path", ["s.tif?signature=secret", "item.json", "items/S2B_18SVG"])
def test_a_cog_or_an_item_over_http(path, stack, tmp_path, server, classes, clean):
    save(tmp_path / "s.tif", stack, ESA, driver="COG", blocksize=128)
    item = forms.stac_item(tmp_path, stack, "planetary-computer")
    (tmp_path / "items").mkdir()
    (tmp_path / "items" / "S2B_18SVG").write_text(item.read_text().replace("./", f"{server}/"))
    scene = open_scene(f"{server}/{path}")
    assert_reads_as(scene, stack)
    assert "secret" not in repr((scene.name, scene.source, scene.files))
    assert np.mean(classes(f"{server}/{path}") == clean) >= 0.99


def test_a_pystac_item(stack, tmp_path):
    assert_reads_as(open_scene(pystac.read_file(forms.stac_item(tmp_path, stack, "earth-search"))), stack)


def test_the_real_earth_search_item_and_the_real_product_metadata(shared, stack, tmp_path):
    item = pystac.read_file(next(shared("scenes").glob("stac/*.json")))
    forms.band_folder(tmp_path, stack)
    forms.save_band(tmp_path / "SCL.tif", np.full(stack.shape[1:], 4, np.uint8), 20)
    for asset in item.assets.values():
        asset.href = str(tmp_path / asset.href.rpartition("/")[2])
    assert_reads_as(open_scene(item), stack)

    product = forms.safe(tmp_path, stack, "L2A")
    (product / "MTD_MSIL2A.xml").write_bytes(
        next(shared("scenes").glob("safe/*/MTD_MSIL2A.xml")).read_bytes()
    )
    assert_reads_as(open_scene(product), stack)


@pytest.mark.parametrize("chunks", [None, {"band": 1, "y": 100, "x": 100}])
def test_a_data_array_keeps_its_names_and_place_through_slicing(stack, tmp_path, chunks):
    array = rioxarray.open_rasterio(save(tmp_path / "s.tif", stack, ESA), chunks=chunks)
    assert open_scene(array).grid.transform == UTM
    cut = array.isel(band=slice(None, 0, -1), y=slice(None, 9, -1), x=slice(4, None, 2))
    scene = open_scene(cut.transpose("y", "x", "band").expand_dims("time"))
    assert_reads_as(scene, stack[:, :9:-1, 4::2])
    assert scene.grid.transform == Affine(20, 0, 500_035, 0, 10, 4_000_000 - 2400)


def test_arrays_built_by_hand(stack):
    array = xarray.DataArray(stack, dims=("band", "y", "x"), coords={"band": SHORT})
    assert_reads_as(open_scene(array), stack)
    assert_reads_as(open_scene(array.to_dataset("band")), stack)
    assert open_scene(array).pixel_size is None
    with pytest.raises(SceneError, match="pick one date"):
        open_scene(array.expand_dims(time=2))


PICTURES = {
    "png": lambda at, photo: Image.fromarray(photo.transpose(1, 2, 0)).save(at / "p.png") or at / "p.png",
    "rgba": lambda at, photo: save(at / "p.tif", np.vstack([photo, photo[:1] | 255])),
    "rgbn": lambda at, photo: save(at / "p.tif", photo[[0, 1, 2, 1]]),
    "named bgr": lambda at, photo: save(at / "p.tif", photo[::-1], ["Blue", "Green", "Red"]),
    "16 bits": lambda at, photo: save(at / "p.tif", photo.astype(np.uint16) * 257),
    "11 bits": lambda at, photo: save(at / "p.tif", photo.astype(np.uint16) * 8),
    "16-bit rgba": lambda at, photo: save(at / "p.tif", np.vstack([photo, photo[:1] | 255]) * np.uint16(257)),
    "fractions": lambda at, photo: save(at / "p.tif", (photo / 255).astype(np.float32)),
}


@pytest.mark.parametrize("form", PICTURES)
def test_each_form_of_a_picture(form, photo, tmp_path):
    scene = open_scene(PICTURES[form](tmp_path, photo))
    pixels = read_all(scene, ("red", "green", "blue"))
    assert (scene.sensor, scene.true_colour) == ("rgb", ("red", "green", "blue"))
    assert pixels.valid.all()
    np.testing.assert_allclose(pixels.values, photo / 255, rtol=1e-6)


@pytest.mark.parametrize("shape", [(0, 1, 2), (1, 2, 0)])
def test_a_hyperspectral_cube_with_its_bands_first_or_last(shared, tmp_path, shape):
    with rasterio.open(shared("scenes") / "hyperspectral/enmap_tile.tif") as raster:
        cube = raster.read(list(range(1, 33)))
    scene = open_scene(saved_array(tmp_path / "cube.npy", cube.transpose(shape)))
    np.testing.assert_allclose(read_all(scene, ["band1", "band32"]).values, cube[[0, 31]] / 10_000, rtol=1e-6)


def test_envi_fields_that_gdal_leaves_unused(stack, tmp_path):
    cube = np.vstack([stack, stack])
    fields = {
        "reflectance_scale_factor": 5000,
        "bbl": [1.0] * 25 + [0.0],
        "wavelength": np.arange(26) / 50 + 0.4,
    }
    scene = open_scene(forms.envi(tmp_path / "cube", cube, **fields))
    assert (scene.sensor, scene.absent, scene.bands[5].wavelength) == ("hyperspectral", ("band26",), 500)
    np.testing.assert_allclose(
        read_all(scene, ["band2", "band26"]).values, [stack[1] / 5000, stack[1] * 0], 1e-6
    )


def test_chips_are_judged_together(stack, tmp_path):
    """A white chip alone cannot show the offset."""
    chips = [
        np.full((12, 32, 32), 7000, np.uint16),
        *(pick(stack, L2A)[:, :64, x : x + 64] + 1000 for x in (0, 64)),
    ]
    paths = [save(tmp_path / f"{index}.tif", chip, L2A) for index, chip in enumerate(chips)]
    with pytest.raises(SceneError, match="--offset"):
        open_scene(paths[0])
    np.testing.assert_allclose(read_all(next(open_chips(paths))).values, 0.6, rtol=1e-6)
    with pytest.raises(SceneError, match=r"odd\.tif .* does not have the bands"):
        list(open_chips([*paths, save(tmp_path / "odd.tif", stack[:3])]))


def test_a_jpeg_rendered_as_eurosat_does_reads_as_sentinel2(stack, tmp_path):
    numbers = pick(stack, ("B04", "B03", "B02"))
    rendered = np.clip(1 + 254 * (numbers / 2750), 1, 255).round().astype(np.uint8)
    Image.fromarray(rendered.transpose(1, 2, 0)).save(tmp_path / "chip.jpg", quality=95)
    options = ReadOptions(bands=("B04", "B03", "B02"), scale=0.275 / 254, offset=-0.275 / 254)
    scene = open_scene(tmp_path / "chip.jpg", options)
    assert scene.sensor == "sentinel2"
    assert np.abs(read_all(scene, options.bands).values - numbers / 10_000).mean() < 0.003


def test_telling_a_scene_from_a_folder_of_scenes(stack, tmp_path):
    small = stack[:, :12, :12]
    scenes = [
        forms.band_folder(tmp_path / "2022" / "bands", small),
        forms.envi(tmp_path / "cube.img", small),
        save(tmp_path / "green_bay.tif", small),
        save(tmp_path / "red_river.tif", small),
        forms.safe(tmp_path / "safe", small, "L2A"),
    ]
    save(tmp_path / "red_river.map.tif", small[:1])
    (tmp_path / "area.json").write_text('{"type": "Feature"}')
    assert find_scenes(tmp_path) == scenes
    assert all(map(is_scene, scenes))
    assert not is_scene(tmp_path)
