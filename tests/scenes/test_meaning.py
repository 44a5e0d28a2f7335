"""The sensor, the order of the bands, the scale and the offset."""

from contextlib import suppress

import numpy as np
import pytest
import rasterio
from affine import Affine

import scene_forms as forms
from geoinfer.errors import SceneError
from geoinfer.scenes import ReadOptions, open_chips, open_scene
from scene_forms import ESA, L2A, TEN, decided, pick, read_all, save

THIRTY_METRES = forms.UTM @ Affine.scale(3)
REAL_SENTINEL2 = {
    "levels/town_L1C.tif": (ESA, 1e-4, -0.1),
    "levels/town_L2A.tif": (L2A, 1e-4, -0.1),
    "levels/snow_L1C.tif": (ESA, 1e-4, -0.1),
    "levels/snow_L2A.tif": (L2A, 1e-4, 0),
    "levels/arid_L1C.tif": (ESA, 1e-4, 0),
    "levels/arid_L2A.tif": (L2A, 1e-4, 0),
    "ireland/2017-09-21.tif": (ESA, 1e-4, 0),
    "ireland/2017-10-08.tif": (ESA, 1e-4, 0),
    "spain/2020-01-28.tif": (L2A, 1e-4, 0),
    "spain/2021-07-21.tif": (L2A, 1e-4, 0),
    "clouds/clear.tif": (ESA, 1e-4, 0),
    "clouds/cloudy.tif": (ESA, 1e-4, 0),
    "slovenia/2015-08-20.tif": (ESA, 1, 0),
    "slovenia/2015-08-30.tif": (ESA, 1, 0),
    "safe/S2A_MSIL1C_20201031T004711_N0209_R102_T53JQJ_20201031T022859.zip": (ESA, 1e-4, 0),
}


@pytest.mark.parametrize("path", REAL_SENTINEL2)
def test_info_on_real_sentinel2(geoinfer, shared, path):
    names, scale, offset = REAL_SENTINEL2[path]
    info = geoinfer("info", shared("scenes") / path, "--json").json
    assert info["sensor"] == "sentinel2"
    assert [(band["name"], band["scale"], band["offset"]) for band in info["bands"]] == [
        (name, scale, offset) for name in names
    ]


@pytest.mark.parametrize(
    ("path", "sensor", "count", "absent", "first_wavelength"),
    [
        ("aerial/joplin.tif", "rgb", 3, 0, None),
        ("aerial/naip_t1.tif", "rgb", 4, 0, None),
        ("aerial/naip_t2.tif", "rgb", 4, 0, None),
        ("hyperspectral/enmap_tile.tif", "hyperspectral", 224, 6, 418.24),
        ("hyperspectral/berlin/EnMAP_BerlinUrbanGradient.hdr", "hyperspectral", 177, 0, 460),
        ("hyperspectral/WHU_Hi_HongHu_gt.mat", "unknown", 1, 0, None),
    ],
)
def test_info_on_other_real_scenes(geoinfer, shared, path, sensor, count, absent, first_wavelength):
    info = geoinfer("info", shared("scenes") / path, "--json").json
    assert (info["sensor"], len(info["bands"]), len(info["absent"])) == (sensor, count, absent)
    assert info["bands"][0]["wavelength"] == first_wavelength


def test_every_eurosat_chip_alone_has_b8a_last_and_reads_as_it_does_in_esa_order(shared, tmp_path):
    paths = sorted(shared("eurosat_ms").glob("val/*/*.tif"))
    for path, together in zip(paths, open_chips(paths), strict=True):
        assert open_scene(path).bands == together.bands
        assert [band.name for band in together.bands] == sorted(ESA)
    with rasterio.open(paths[0]) as raster:
        reordered = save(tmp_path / "esa.tif", raster.read([1, 2, 3, 4, 5, 6, 7, 8, 13, 9, 10, 11, 12]))
    assert np.array_equal(read_all(open_scene(reordered)).values, read_all(open_scene(paths[0])).values)


def test_bands_that_only_reorder_take_effect(stack, tmp_path):
    scene = open_scene(
        save(tmp_path / "s.tif", stack, ESA), ReadOptions(bands=("-", "b4", "B03", "B2", *ESA[4:]))
    )
    np.testing.assert_allclose(
        read_all(scene, ["B02", "B04", "B01"]).values * 1e4, [*stack[[3, 1]], 0 * stack[0]], 1e-6
    )


@pytest.mark.parametrize(
    ("bands", "cause"), [("B02,B03", "13 bands, but --bands names 2"), (",".join(["B02"] * 13), "named B02")]
)
def test_bands_that_do_not_fit(refusal, sample, bands, cause):
    assert cause in refusal(sample, "--bands", bands)


def test_both_baselines_give_the_same_bits_and_900_does_not_wrap(stack, tmp_path):
    old, new = (
        open_scene(forms.safe(tmp_path, stack, "L2A", baseline=number)) for number in ("03.01", "05.00")
    )
    assert np.array_equal(read_all(old).values, read_all(new).values)
    dark = stack.astype(np.int32)
    dark[ESA.index("B08"), :120] = -100
    for path in (
        forms.safe(tmp_path / "dark", dark.astype(np.uint16), "L2A"),
        save(tmp_path / "dark.tif", (pick(dark, L2A) + 1000).astype(np.uint16), L2A),
    ):
        assert read_all(open_scene(path), ["B08"]).values[0, 0, 0] == pytest.approx(-0.01)


def test_an_offset_that_is_declared_but_gone_is_not_taken_off_twice(geoinfer, stack, tmp_path):
    item = forms.stac_item(tmp_path, stack, "earth-search", added=0)
    result = geoinfer("info", item, "--json")
    assert {band["offset"] for band in result.json["bands"]} == {0}
    assert "the STAC item says otherwise" in result.stderr


@pytest.mark.parametrize(("is_removed", "offset"), [(True, 0), (False, -0.1)])
def test_over_bright_ground_the_providers_flag_decides(stack, tmp_path, is_removed, offset):
    flag = {"earthsearch:boa_offset_applied": is_removed}
    item = forms.stac_item(tmp_path, np.full_like(stack[:, :12, :12], 4000), "earth-search", **flag)
    assert open_scene(item).bands[0].offset == offset


def test_bright_ground_without_metadata_needs_the_option(refusal, tmp_path):
    desert = np.linspace(2000, 6000, 10).astype(np.uint16)[:, None, None] + np.arange(64, dtype=np.uint16)
    path = save(tmp_path / "desert.tif", desert.repeat(64, axis=1), TEN)
    assert "--offset -0.1" in refusal(path)
    assert read_all(open_scene(path, ReadOptions(offset=-0.1))).values[0, 0, 0] == pytest.approx(0.1)


def test_real_l2a_chips_never_get_the_wrong_offset(shared, tmp_path):
    undecided = 0
    for chip in np.load(shared("l2a_chips") / "chips.npy")[::17]:
        assert open_scene(save(tmp_path / "chip.tif", chip, TEN)).bands[0].offset == 0
        try:
            assert open_scene(save(tmp_path / "chip.tif", chip + 1000, TEN)).bands[0].offset == -0.1
        except SceneError:
            undecided += 1
    assert undecided <= 1


@pytest.mark.parametrize("distort", [lambda dn: (dn // 20).astype(np.uint8), lambda dn: (dn - 1500.0) / 700])
def test_values_that_are_not_reflectance_need_the_option(refusal, stack, tmp_path, distort):
    assert "--scale" in refusal(save(tmp_path / "s.tif", distort(stack), ESA))


def test_a_nearly_black_tile_keeps_the_scenes_scale(stack, photo, tmp_path):
    numbers = np.tile(stack, (1, 3, 3))
    numbers[:, :256, :256] = 1
    scene = open_scene(save(tmp_path / "s.tif", numbers, ESA, tiled=True))
    np.testing.assert_allclose(scene.read(scene.grid.box._replace(bottom=256, right=256), TEN).values, 1e-4)


def test_deep_colour_gets_one_stretch(photo, tmp_path):
    noise = np.random.default_rng(0).integers(0, 6, photo.shape, np.uint16)
    deep = photo.astype(np.uint16) * 6 + 200 + noise
    values = read_all(open_scene(save(tmp_path / "p.tif", deep)), ("red", "green", "blue")).values
    unclipped = (values > 0) & (values < 1)
    assert unclipped.mean() > 0.99
    assert np.corrcoef(values[unclipped], deep[unclipped])[0, 1] > 0.99999
    assert np.abs(values - photo / 255).mean() < 0.08


def landsat(stack, count):
    """Landsat 8's order and numbers, with Sentinel-2's nearest bands standing in, then thermal and QA."""
    optical = pick(stack, ("B01", "B02", "B03", "B04", "B8A", "B11", "B12", "B03", "B10")) * 5 + 5000
    rest = [stack[11] + 24_000, stack[11] + 22_000, 0 * stack[0] + 21_824, 0 * stack[0] + 1]
    return np.vstack([optical, rest])[:count]


@pytest.mark.parametrize("count", range(7, 14))
@pytest.mark.parametrize("pattern", [None, "B{}", "B{:02}", "SR_B{}"])
def test_landsat_does_not_pass_for_sentinel2(stack, tmp_path, count, pattern):
    names = pattern and [*map(pattern.format, range(1, 12)), "QA_PIXEL", "QA_RADSAT"][:count]
    scene = open_scene(save(tmp_path / "l.tif", landsat(stack, count), names, transform=THIRTY_METRES))
    assert scene.sensor == "unknown"
    assert not {band.name for band in scene.bands} & set(ESA)
    assert np.array_equal(read_all(scene, [scene.bands[4].name]).values[0], landsat(stack, 5)[4])


def test_radar_and_heights_open_as_they_are_stored(stack, tmp_path):
    decibels = (10 * np.log10(stack[[7, 11, 12]] / 10_000)).astype(np.float32)
    radar = open_scene(save(tmp_path / "radar.tif", decibels[:2], ["VV", "VH"]))
    assert np.array_equal(read_all(radar, ["VH"]).values[0], decibels[1])
    assert (radar.sensor, open_scene(save(tmp_path / "three.tif", decibels)).sensor) == ("unknown", "unknown")
    heights = open_scene(save(tmp_path / "dem.tif", np.array([[[0, -3, 250, -32768]]], np.int16)))
    assert read_all(heights, ["band1"]).valid.tolist() == [[True, True, True, False]]
    assert "one band" in decided(heights, "sensor").reason


def test_an_offset_given_in_digital_numbers_is_refused(refusal, sample):
    assert "--offset -0.1" in refusal(sample, "--offset", "-1000")


def test_dead_bands_do_not_pass_for_b8a_in_an_unnamed_stack(shared, tmp_path):
    with rasterio.open(shared("scenes") / "spain/2021-07-21.tif") as raster:
        numbers = raster.read()
    numbers[-2:] = 0
    assert open_scene(save(tmp_path / "s.tif", numbers)).absent == ("B11", "B12")


def test_8_bit_colour_spread_over_11_bits_is_restored(photo, tmp_path):
    scene = open_scene(save(tmp_path / "p.tif", np.rint(photo / 255 * 2047).astype(np.uint16)))
    np.testing.assert_allclose(read_all(scene, ("red", "green", "blue")).values, photo / 255, atol=0.003)


def test_dry_fields_in_l1c_without_b10_are_not_taken_to_carry_the_offset(shared, tmp_path):
    offsets = []
    for path in sorted(shared("eurosat_ms").glob("*/*Crop/*.tif")):
        with rasterio.open(path) as raster:
            chip = save(
                tmp_path / "chip.tif", raster.read([sorted(ESA).index(band) + 1 for band in L2A]), L2A
            )
        with suppress(SceneError):
            offsets.append(open_scene(chip).bands[0].offset)
    assert len(offsets) > 50 and not any(offsets)
