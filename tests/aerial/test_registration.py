"""Registration against known homographies, and the views made from it."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoinfer_training.aerial.augmentation import AugmentationSettings
from geoinfer_training.aerial.pairs import Pair
from geoinfer_training.aerial.registration import RegistrationSettings, register
from geoinfer_training.aerial.views import ViewSettings, draw_views

CORNERS = np.array([[(0, 0), (255, 0), (255, 255), (0, 255)]], float)
STILL = AugmentationSettings(colour=0, grey=0, blur=0, sharpen=0, noise=0, jpeg=0)


def test_a_known_homography_is_recovered_despite_a_change_of_light(photo):
    truth = np.array([[1.02, -0.05, 9], [0.04, 0.99, -6], [5e-5, -4e-5, 1]])
    earlier = photo[200:456, 400:656]
    later = cv2.warpPerspective(earlier, np.linalg.inv(truth), (256, 256)) // 3 * 2 + 20
    found = register(earlier, later, RegistrationSettings())
    error = cv2.perspectiveTransform(CORNERS, found.homography) - cv2.perspectiveTransform(CORNERS, truth)
    assert np.abs(error).max() < 0.5
    assert len(np.unique(found.inliers, axis=0)) == len(found.inliers) > 100


def test_other_ground_and_blank_ground_are_not_registered(photo):
    earlier = photo[:256, 400:656]
    assert register(earlier, photo[500:756, 400:656], RegistrationSettings()) is None
    assert register(earlier, np.full_like(earlier, 90), RegistrationSettings()) is None


def views(seed, **settings):
    """Of a plain pair, whose first date is 100 and second 200, with inliers on a lattice."""
    inliers = np.mgrid[4:64:10, 4:64:10].reshape(2, -1).T + 0.5
    pair = Pair(*(np.full((64, 64, 3), level, np.uint8) for level in (100, 200)), inliers)
    chosen = ViewSettings(window=64, mask_size=8, mask_count=3, **settings)
    return draw_views(pair, chosen, STILL, np.random.default_rng(seed))


@given(st.integers(0, 2**32))
def test_masks_are_disjoint_squares_round_inliers_and_move_with_the_picture(seed):
    first, second = views(seed)
    assert not (first[1].mask & second[1].mask).any()
    assert {first[0].picture.min(), second[0].picture.min()} == {100, 200}
    for plain, masked, augmented in (first, second):
        assert masked.mask.sum() == 3 * 8 * 8
        assert masked.mask[4::10, 4::10].sum() == 3
        assert (masked.picture == plain.picture * (1 - masked.mask[..., None])).all()
        hidden = augmented.picture[..., 0] < plain.picture.max() / 2
        assert np.mean(hidden != augmented.mask) < 0.002


@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        ({"masking": "identical"}, lambda a, b: a[1].mask.any() and (a[1].mask == b[1].mask).all()),
        ({"masking": "none"}, lambda a, b: not a[1].mask.any() and not b[2].mask.any()),
        ({"masking": "random"}, lambda a, b: a[1].mask[8::10].any()),
        ({"fill": "blur"}, lambda a, b: a[1].mask.any() and a[1].picture.min() >= 100),
        ({"temporal": False}, lambda a, b: (a[0].picture == b[0].picture).all()),
        ({"augment": False}, lambda a, b: (a[1].picture == a[2].picture).all()),
    ],
)
def test_each_ablation_of_table_7_changes_the_views(settings, holds):
    assert holds(*views(1, **settings))
    assert not holds(*views(1))
