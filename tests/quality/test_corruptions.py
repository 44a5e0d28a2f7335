"""The corruption families against the paper's section 4.4 and Table 2."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geoinfer.grid import Box
from geoinfer.quality.corruptions import (
    FAMILIES,
    Strength,
    distinct_severities,
    draw_corruption,
    target_channels,
)

BANDS = ("B01", "B02", "B03", "B04", "B05", "B08", "B8A", "B11", "B12")


def ground(*shape):
    return np.random.default_rng(1).uniform(0.1, 0.4, shape).astype(np.float32)


def drawn(family, severity, channels, seed=0):
    return draw_corruption(family, severity, channels, np.random.default_rng(seed))


def test_targets_name_the_papers_bands_or_those_of_another_sensor():
    assert target_channels("nir", BANDS) == (5, 6)
    assert target_channels("nir+swir", BANDS) == (5, 6, 7, 8)
    assert target_channels("non_rgb", BANDS) == (0, 4, 5, 6, 7, 8)
    assert target_channels("non_rgb", ("red", "green", "blue", "nir")) == (3,)
    assert target_channels("thermal", ("a", "b"), {"vis": ["a"], "thermal": ["b"]}) == (1,)


@pytest.mark.parametrize("family", FAMILIES)
def test_only_the_target_changes_and_zeros_stay_zero(family):
    values = ground(4, 64, 64)
    values[:, :9, :9] = values[3] = 0
    before = values.copy()
    assert (drawn(family, 0, (1, 2, 3)).apply(values) == before).all()
    result = drawn(family, 2, (1, 2, 3)).apply(values)
    assert (values == before).all() and (result[0] == before[0]).all() and (result[1:3] != before[1:3]).any()
    assert not result[before == 0].any()


@pytest.mark.parametrize(
    ("severity", "gain", "bias", "noise"),
    [(1, 0.05, 0.02, 0.005), (2, 0.1, 0.03, 0.01), (3, 0.2, 0.05, 0.015)],
)
def test_drift_recovered_by_a_straight_line_fit(severity, gain, bias, noise):
    values = ground(200, 64, 64)
    result = drawn("drift", severity, range(200)).apply(values)
    pairs = list(zip(values.reshape(200, -1), result.reshape(200, -1), strict=True))
    slopes, intercepts = np.array([np.polyfit(before, after, 1) for before, after in pairs]).T
    assert (slopes.min(), slopes.max()) == pytest.approx((1 - gain, 1 + gain), abs=gain / 10)
    assert (intercepts.min(), intercepts.max()) == pytest.approx((-bias, bias), abs=bias / 10)
    assert (result - values * slopes[:, None, None] - intercepts[:, None, None]).std() == pytest.approx(
        noise, 0.01
    )


@pytest.mark.parametrize("severity", [1, 2, 3])
def test_masks_cover_their_ratio_with_patches_of_at_least_8_pixels(severity):
    from scipy.ndimage import binary_opening

    first, second = drawn("mask", severity, (0, 1)).apply(ground(2, 1024, 1024)) == 0
    assert first.mean() == pytest.approx(severity / 10, abs=0.01)
    assert (first == second).all() and (binary_opening(first, np.ones((8, 8))) == first).all()


@pytest.mark.parametrize(("family", "counts"), [("kdrop", [1, 2, 3]), ("cs2c", [0, 1, 2])])
def test_how_many_bands_are_dropped(family, counts):
    for severity, count in enumerate(counts, start=1):
        rng, clean = np.random.default_rng(0), ground(40, 5, 64, 64)
        chips = np.stack([draw_corruption(family, severity, (1, 2, 3, 4), rng).apply(chip) for chip in clean])
        dead = ~chips.any(axis=(2, 3))
        assert (dead.sum(axis=1) == count).all()
        assert dead.any(axis=0).tolist() == [False] + [count > 0] * 4


def test_kdrop_has_no_more_levels_than_bands():
    assert distinct_severities("kdrop", (5, 6)) == (1, 2)
    assert distinct_severities("cs2c", (5, 6)) == (1, 2, 3)
    assert distinct_severities("drift", ()) == ()


@pytest.mark.parametrize("factor", [2, 3])
def test_resolution_mismatch_equals_pillows_reduction_and_bilinear_enlargement(factor):
    values = ground(1, 36, 48)
    expected = Image.fromarray(values[0]).reduce(factor).resize((48, 36), Image.Resampling.BILINEAR)
    corruption = replace(drawn("cs2c", 0, (0,)), strength=Strength(coarsening=factor))
    np.testing.assert_allclose(corruption.apply(values)[0], expected, atol=1e-6)


def test_misregistration_moves_each_band_by_its_own_shift():
    values = np.full((2, 9, 9), 0.1, np.float32)
    values[:, 4, 4] = 0.9
    corruption = replace(drawn("cs2c", 0, (0, 1)), strength=Strength(shift=2), shifts=((1, -2), (0, 2)))
    assert np.argwhere(corruption.apply(values) > 0.5).tolist() == [[0, 5, 2], [1, 4, 6]]


@given(
    st.sampled_from(FAMILIES),
    st.integers(1, 3),
    st.integers(1, 150),
    st.integers(1, 150),
    st.integers(13, 99),
)
def test_tiles_give_the_same_pixels_as_the_whole(family, severity, height, width, side):
    values, scene = ground(4, height, width), Box(0, 0, height, width)
    corruption = drawn(family, severity, (0, 1, 2, 3), seed=side)
    whole = corruption.apply(values)
    for top, left in product(range(0, height, side), range(0, width, side)):
        tile = Box(top, left, top + side, left + side).overlap(scene)
        held = tile.grow(corruption.halo).overlap(scene)
        part = corruption.apply(values[:, *held.within(scene)], held)
        np.testing.assert_array_equal(part[:, *tile.within(held)], whole[:, *tile.within(scene)])
