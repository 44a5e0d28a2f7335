"""The fast paths from cells to pixels, and into gaps, against plain references."""

import numpy as np
import pytest
from scipy import ndimage, special

from geoinfer.engine.decoding import Blend, decode
from geoinfer.engine.mirroring import mirror_into_gaps
from toys import mixing_model, read_map


def bilinear(logits, rows, columns):
    """At places counted in cells from the scene's corner."""
    places = np.meshgrid(rows - 0.5, columns - 0.5, indexing="ij")
    return np.array([ndimage.map_coordinates(plane, places, order=1, mode="nearest") for plane in logits])


@pytest.mark.parametrize(
    ("count", "stride", "shape", "pixel_size"),
    [
        (255, 4, (36, 28), 10),
        (255, 1, (9, 14), 10),
        (2, 16, (48, 80), 10),
        (11, 2, (2, 30), 10),
        (255, 4, (1, 1), 10),
        (11, 8, (1, 1), 3),
        (255, 2, (31, 23), 3.7),
        (11, 16, (150, 170), 1.3),
        (11, 1, (13, 17), 27),
    ],
)
def test_confidence_and_tiles_change_no_class(mapped, tmp_path, count, stride, shape, pixel_size):
    random = np.random.default_rng(count + stride)
    mixture = random.normal(0, 20, (count, 3)).astype(np.float32)
    coarse = random.integers(200, 4000, (3, 5, 5), np.uint16)
    # The highest code wins in the first corner.
    winner = (mixture @ coarse[:, 0, 0]).argmax()
    mixture[[winner, -1]] = mixture[[-1, winner]]
    pixels = ndimage.zoom(coarse, (1, shape[0] / 5, shape[1] / 5), order=0)
    options = (pixels, mixing_model(tmp_path / "m.onnx", mixture, stride), "--pixel-size", pixel_size)
    classes = mapped(*options)
    assert np.array_equal(mapped(*options, "--tile-size", max(shape) // 3 + 1), classes)
    assert np.array_equal(mapped(*options, "--confidence"), classes)
    if pixel_size == 10 and min(shape) >= stride:
        means = pixels.reshape(3, -1, stride, shape[1] // stride, stride).mean(axis=(2, 4)) / 1e4
        logits = bilinear(np.tensordot(mixture, means, 1), *((np.arange(n) + 0.5) / stride for n in shape))
        chosen = np.take_along_axis(logits, classes[None] - 1, axis=0)
        assert classes.max() == count
        assert (logits.max(axis=0) - chosen).max() < 0.005
        expected = 100 * special.softmax(logits, axis=0).max(axis=0)
        assert np.abs(read_map(mapped.summary["files"]["confidence"]) - expected).max() < 0.7


@pytest.mark.parametrize("seed", range(60))
def test_any_part_of_any_grid_is_decoded_as_the_whole(seed):
    random = np.random.default_rng(seed)
    count, cell = random.choice([1, 2, 11, 255]), random.choice([1, 2, 4, 64])
    lengths, sizes = random.integers(1, 7 * cell, 2), random.integers(1, 40 if count == 255 else 300, 2)
    logits = random.normal(0, 1, (count, *-(-lengths // cell))).astype(np.float32)
    # Ties, near ties, ordinary scores, and scores that reach the end of the integers' range.
    logits = [logits.round(), logits * 0.002, logits, logits * 1e6][seed % 4]
    codes = random.permutation(256)[:count].astype(np.uint8)
    centres = [(np.arange(size) + 0.5) * length / size for size, length in zip(sizes, lengths, strict=True)]

    def decoded(part, with_confidence):
        rows, columns = (Blend.of(centres[axis][part[axis]], cell, lengths[axis]) for axis in (0, 1))
        cells = logits[:, rows.start : rows.stop, columns.start : columns.stop]
        return decode(cells, codes, rows, columns, with_confidence)

    classes, confidence = decoded(np.s_[:, :], True)
    part = tuple(slice(*np.sort(random.choice(size + 1, 2, replace=False))) for size in sizes)
    assert np.array_equal(decoded(np.s_[:, :], False)[0], classes)
    assert np.array_equal(decoded(part, False)[0], classes[part])
    assert np.array_equal(decoded(part, True), (classes[part], confidence[part]))

    # Places are rounded to 1/64 of a cell, and no score lies more than 80 below the best.
    places = (np.rint(axis / cell * 64) / 64 for axis in centres)
    exact = bilinear((logits - logits.max(axis=0)).clip(-80), *places)
    chosen = np.where(codes[:, None, None] == classes, exact, -np.inf).max(axis=0)
    assert (exact.max(axis=0) - chosen).max() < 0.005
    assert np.abs(confidence - (100 * special.softmax(exact, axis=0).max(axis=0)).clip(1)).max() < 0.7


@pytest.mark.parametrize("seed", range(30))
def test_gaps_are_filled_as_far_as_the_reach_and_no_further(seed):
    random = np.random.default_rng(seed)
    valid, reach = random.random(random.integers(1, 60, 2)) < random.choice([0.003, 0.03]), seed % 10
    values = np.where(valid, 1 + random.random((1, *valid.shape)), 0)
    before, cross = values.copy(), np.zeros((2 * reach + 1,) * 2, bool)
    cross[reach] = cross[:, reach] = True
    mirror_into_gaps(values, valid, reach)
    assert np.array_equal(
        values[0] > 0, ndimage.binary_dilation(valid, cross, iterations=2, brute_force=True)
    )
    assert np.array_equal(values[:, valid], before[:, valid])
