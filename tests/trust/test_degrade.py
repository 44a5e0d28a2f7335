import numpy as np
import pytest
import rasterio
from scipy import ndimage

import geoinfer as api
from toys import PLAIN, write_scene

BANDS = ("B02", "B03", "B04", "B05", "B08", "B8A", "B11", "B12")
DRIFTS = {1: (0.05, 0.02, 0.005), 2: (0.10, 0.03, 0.010), 3: (0.20, 0.05, 0.015)}


def stored(path):
    with rasterio.open(path) as raster:
        return raster.read()


def reflectance(path):
    scene = api.open_scene(path)
    return scene.read(scene.grid.box, [band.name for band in scene.bands])


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    pixels = np.random.default_rng(0).integers(2000, 6000, (len(BANDS), 256, 200), np.uint16)
    return write_scene(tmp_path_factory.mktemp("scene") / "scene.tif", pixels, bands=BANDS, nodata=0)


@pytest.fixture
def degrade(geoinfer, tmp_path):
    def run(source, corruption, severity, *options, status=0):
        output = tmp_path / f"copy{len(list(tmp_path.iterdir()))}.tif"
        arguments = ("--corruption", corruption, "--severity", severity, "--json", *options)
        return output, geoinfer("degrade", source, "-o", output, *arguments, status=status)

    return run


@pytest.mark.parametrize("severity", DRIFTS)
def test_drift_is_a_gain_a_bias_and_noise(degrade, scene, severity):
    output, result = degrade(scene, "drift", severity, "--target", "non_rgb", *PLAIN)
    before, after = stored(scene) / 10_000, stored(output) / 10_000
    most_gain, most_bias, noise = DRIFTS[severity]
    assert (after[:3] == before[:3]).all()
    for old, new, stated in zip(before[3:], after[3:], result.json["gains"], strict=True):
        gain, bias = np.polyfit(old.ravel(), new.ravel(), 1)
        assert gain == pytest.approx(stated, abs=0.003)
        assert abs(gain - 1) < most_gain + 0.003 and abs(bias) < most_bias + 0.002
        assert np.std(new - gain * old) == pytest.approx(noise, rel=0.03)


@pytest.mark.parametrize("severity", [1, 2, 3])
def test_masking_blanks_its_share_in_rectangles(degrade, scene, severity):
    output, _ = degrade(scene, "mask", severity, "--target", "swir", *PLAIN)
    before, after = stored(scene), stored(output)
    blank = after[-1] == 0
    assert blank.mean() == pytest.approx(severity / 10, abs=0.02)
    assert (after[:-2] == before[:-2]).all() and (after[-2:] == before[-2:] * ~blank).all()
    inner = blank[:, :192]
    assert (ndimage.binary_opening(inner, np.ones((8, 8))) == inner).all()


@pytest.mark.parametrize("severity", [0, 1, 2, 3])
def test_kdrop_kills_that_many_bands(degrade, scene, severity):
    output, result = degrade(scene, "kdrop", severity, *PLAIN)
    before, after = stored(scene), stored(output)
    dead = ~after.any(axis=(1, 2))
    assert dead.sum() == severity and not dead[:4].any()
    assert (after[~dead] == before[~dead]).all()
    assert list(api.open_scene(output).absent) == result.json["dropped"] == np.array(BANDS)[dead].tolist()


@pytest.mark.parametrize(
    ("severity", "factor", "shift", "dropped"), [(1, 2, 1, 0), (2, 2, 2, 1), (3, 3, 2, 2)]
)
def test_cs2c_follows_table_2(degrade, tmp_path, severity, factor, shift, dropped):
    pixels = np.random.default_rng(1).integers(2000, 9000, (len(BANDS), 192, 192), np.uint16)
    output, result = degrade(write_scene(tmp_path / "s.tif", pixels, bands=BANDS), "cs2c", severity, *PLAIN)
    assert len(result.json["dropped"]) == dropped
    drawn = zip(result.json["bands"], result.json["gains"], result.json["biases"], strict=True)
    for band, gain, bias in drawn:
        if band in result.json["dropped"]:
            continue
        old, new = (values[BANDS.index(band)] / 10_000 for values in (pixels, stored(output)))
        coarse = old.reshape(192 // factor, factor, -1, factor).mean(axis=(1, 3))
        expected = gain * ndimage.zoom(coarse, factor, order=1, mode="nearest", grid_mode=True) + bias
        errors = [
            np.sqrt(
                np.mean(
                    (new - ndimage.shift(expected, np.subtract(step, shift), order=0, mode="nearest"))[
                        new > 0
                    ]
                    ** 2
                )
            )
            for step in np.ndindex(2 * shift + 1, 2 * shift + 1)
        ]
        assert min(errors) == pytest.approx(DRIFTS[severity][2], rel=0.04)
        assert (new == 0).mean() == pytest.approx(severity / 10, abs=0.025)


def test_the_seed_decides_and_the_tiling_does_not(degrade, scene):
    first, tiled, reseeded = (
        stored(degrade(scene, "cs2c", 3, *PLAIN, *options)[0])
        for options in ([], ["--tile-size", 37, "--workers", 3], ["--seed", 1])
    )
    assert (first == tiled).all() and (first != reseeded).any()


def test_the_order_of_the_bands_changes_nothing(degrade, scene, tmp_path):
    backwards = write_scene(tmp_path / "backwards.tif", stored(scene)[::-1], bands=BANDS[::-1])
    one, other = (stored(degrade(source, "cs2c", 2, *PLAIN)[0]) for source in (scene, backwards))
    assert (one == other[::-1]).all()


@pytest.mark.parametrize(
    "name",
    [
        "levels/town_L1C.tif",
        "spain/2020-01-28.tif",
        "ireland/2017-10-08.tif",
        "aerial/naip_t1.tif",
        "hyperspectral/enmap_tile.tif",
    ],
)
def test_a_real_scene_keeps_its_grid_radiometry_and_masks(degrade, shared, name):
    source = shared("scenes") / name
    plain, drifted = degrade(source, "drift", 0)[0], degrade(source, "drift", 3, "--target", "all")[0]
    np.testing.assert_array_equal(stored(plain), stored(source), strict=True)
    original, copy = api.open_scene(source), api.open_scene(drifted)
    for fact in ("grid", "sensor", "bands", "absent"):
        assert getattr(copy, fact) == getattr(original, fact)
    before, after = reflectance(source), reflectance(drifted)
    assert (after.valid == before.valid).all() and (after.clear == before.clear).all()
    assert 0.005 < np.abs(after.values - before.values)[:, before.valid].mean() < 0.1


def test_a_dead_band_of_a_scene_with_the_offset_reads_as_absent(degrade, tmp_path):
    pixels = np.random.default_rng(2).integers(995, 1400, (len(BANDS), 40, 40), np.uint16)
    source = write_scene(tmp_path / "s.tif", pixels, bands=BANDS)
    output, _ = degrade(source, "kdrop", 2, "--target", "swir", "--scale", 0.0001, "--offset", -0.1)
    assert api.open_scene(output).absent == ("B11", "B12")
    np.testing.assert_allclose(reflectance(output).values[0], pixels[0] / 10_000 - 0.1, atol=1e-6)


def test_dark_pixels_neither_wrap_nor_become_nodata(degrade, tmp_path):
    source = write_scene(
        tmp_path / "s.tif", np.full((len(BANDS), 40, 40), 5, np.uint16), bands=BANDS, nodata=0
    )
    after = stored(degrade(source, "drift", 3, "--target", "all", *PLAIN)[0])
    assert after.min() == 1 and after.max() < 1500


@pytest.mark.parametrize("transparency", ["alpha", "mask"])
def test_a_picture_is_hit_by_colour_and_stays_transparent(degrade, tmp_path, transparency):
    pixels = np.random.default_rng(3).integers(30, 220, (4, 60, 70), np.uint8)
    pixels[3] = np.where(np.arange(70) < 20, 0, 255)
    count, path = 4 if transparency == "alpha" else 3, tmp_path / "picture.tif"
    write_scene(path, pixels[:count], bands=[None] * count, photometric="rgb", alpha="yes")
    if transparency == "mask":
        with rasterio.open(path, "r+") as raster:
            raster.write_mask(pixels[3])
    output, _ = degrade(path, "drift", 3, "--target", "green")
    assert (stored(output) != pixels[:count]).any(axis=(1, 2)).tolist() == [False, True, False, False][:count]
    assert (reflectance(output).valid == (pixels[3] > 0)).all()


@pytest.mark.parametrize(("target", "shortest", "longest"), [("swir", 1300, 3000), ("500-600nm", 500, 600)])
def test_a_cube_is_hit_by_wavelength(degrade, shared, target, shortest, longest):
    source = shared("scenes") / "hyperspectral/enmap_tile.tif"
    scene, (output, _) = api.open_scene(source), degrade(source, "mask", 3, "--target", target)
    expected = [
        shortest <= band.wavelength < longest and band.name not in scene.absent for band in scene.bands
    ]
    assert (stored(output) != stored(source)).any(axis=(1, 2)).tolist() == expected


def test_a_cube_without_wavelengths_is_hit_by_position(tmp_path):
    cube = np.random.default_rng(4).integers(500, 5000, (20, 20, 30), np.uint16)
    np.save(tmp_path / "cube.npy", np.tile(cube, (3, 3, 1)))
    result = api.degrade(tmp_path / "cube.npy", tmp_path / "copy.tif", "drift", 1, "last_third")
    assert result["bands"] == [f"band{number}" for number in range(21, 31)]


def test_refusals_leave_nothing_behind(geoinfer, degrade, scene, tmp_path):
    assert "nir, swir" in degrade(scene, "mask", 1, "--target", "thermal", *PLAIN, status=1)[1].stderr
    assert not list(tmp_path.iterdir())
    small = write_scene(tmp_path / "small.tif", stored(scene)[:3])
    assert "every band" in degrade(small, "kdrop", 3, *PLAIN, status=1)[1].stderr
    onto_itself = (
        "degrade",
        small,
        "-o",
        small,
        "--corruption",
        "mask",
        "--severity",
        1,
        "--overwrite",
        *PLAIN,
    )
    assert "one of the inputs" in geoinfer(*onto_itself, status=1).stderr
    assert list(tmp_path.iterdir()) == [small]


@pytest.mark.parametrize("share", [0.1, 0.9, 0.999])
def test_a_full_disk_leaves_no_copy(degrade, scene, tmp_path, share):
    resource = pytest.importorskip("resource")
    whole, _ = degrade(scene, "drift", 1, *PLAIN)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * whole.stat().st_size), hard))
    try:
        _, result = degrade(scene, "drift", 1, *PLAIN, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert "Cannot write" in result.stderr and list(tmp_path.iterdir()) == [whole]
