"""The spatial split, on a scene whose pixels hold their own numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoinfer.labels import read_labels
from geoinfer.scenes import ReadOptions, open_scene
from geoinfer_training import scene_patches
from geoinfer_training.errors import TrainingError

HEIGHT, WIDTH, HALO = 150, 203, 12


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbered")
    numbers = 1 + np.arange(HEIGHT * WIDTH, dtype=np.float32).reshape(HEIGHT, WIDTH, 1)
    np.save(folder / "scene.npy", numbers.repeat(3, axis=2))
    scene = open_scene(
        folder / "scene.npy", ReadOptions(bands=("red", "green", "blue"), scale=2**-15, offset=0)
    )

    def numbered_sides(codes, seed=0):
        np.save(folder / "labels.npy", codes)
        labels = read_labels(folder / "labels.npy", scene.grid)
        sides = scene_patches.split_scene(
            scene, labels, ["red"], size=16, halo=HALO, validation_share=0.25, seed=seed
        )
        legend = np.array([*(entry.code for entry in labels.classes), 0])
        return [((side.values[:, 0] * 2**15).astype(int), legend[side.labels]) for side in sides]

    return numbered_sides


@given(st.integers(0, 999), st.integers(0, 25))
def test_the_sides_share_no_pixel_and_keep_every_label_in_place(split, seed, fields):
    rng, codes = np.random.default_rng(seed), np.zeros((HEIGHT, WIDTH), np.uint8)
    for top, left, size, code in rng.integers([0, 0, 1, 1], [HEIGHT, WIDTH, 60, 5], (fields, 4)):
        codes[top : top + size, left : left + size] = code
    codes[0, 0], codes[-1, -1] = 8, 9
    sides = (train_pixels, train_codes), (validation_pixels, _) = split(codes, seed)
    assert not set(train_pixels.ravel()) & set(validation_pixels.ravel()) - {0}
    assert sum(np.count_nonzero(found) for _, found in sides) == np.count_nonzero(codes)
    for pixels, found in sides:
        numbers = pixels[:, HALO:-HALO, HALO:-HALO][found > 0]
        np.testing.assert_array_equal(codes.ravel()[numbers - 1], found[found > 0])
    for code in np.unique(codes[codes > 0]):
        assert 2 * np.count_nonzero(train_codes == code) >= np.count_nonzero(codes == code)


def test_separate_fields_are_held_out_whole(split):
    codes = np.zeros((HEIGHT, WIDTH), np.uint8)
    for index, (row, column) in enumerate(np.ndindex(3, 4)):
        codes[48 * row + 10 : 48 * row + 20, 48 * column + 10 : 48 * column + 20] = 1 + index % 3
    _, (_, held_out) = split(codes)
    assert np.bincount(held_out.ravel())[1:].tolist() == [100, 100, 100]


def test_a_rare_class_survives_the_memory_limit(split, monkeypatch):
    monkeypatch.setattr(scene_patches, "MAX_BYTES", 5 * 4 * 40**2)
    codes = np.ones((HEIGHT, WIDTH), np.uint8)
    codes[100, 100] = 2
    (_, train_codes), _ = split(codes)
    assert len(train_codes) == 5 and 2 in train_codes


def test_one_class_is_not_enough(split):
    with pytest.raises(TrainingError, match="needs two"):
        split(np.ones((HEIGHT, WIDTH), np.uint8))
