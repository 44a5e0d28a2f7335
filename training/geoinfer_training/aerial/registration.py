"""Registration of two dates by SIFT, the ratio test and RANSAC (equations 1 to 6)."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import Field

from geoinfer_training.recipe import Settings

# Half of OpenCV's default: orthophotos have little contrast.
CONTRAST_THRESHOLD = 0.02
# Two orthophotos of a place differ by little more than a shift. A fit that stretches, shears or turns
# the image by more than this is chance.
MAX_DISTORTION = 0.25


class RegistrationSettings(Settings):
    """The [registration] table of a recipe. `tolerance` is the paper's tau, in pixels."""

    ratio: float = Field(default=0.8, gt=0, le=1)
    tolerance: float = Field(default=3.0, gt=0)
    min_inliers: int = Field(default=8, ge=5)


@dataclass(frozen=True)
class Registration:
    """`homography` takes x, y in the later image to the earlier one, where the N,2 `inliers` lie."""

    homography: np.ndarray
    inliers: np.ndarray


def register(earlier: np.ndarray, later: np.ndarray, settings: RegistrationSettings) -> Registration | None:
    """For H,W,3 uint8 pictures. None if too few points agree on one plausible homography."""
    (targets, target_features), (sources, source_features) = _describe(earlier), _describe(later)
    if min(len(targets), len(sources)) < settings.min_inliers:
        return None
    neighbours = cv2.BFMatcher(cv2.NORM_L2).knnMatch(target_features, source_features, k=2)
    matches = [
        (*targets[best.queryIdx], *sources[best.trainIdx])
        for best, second in neighbours
        if best.distance < settings.ratio * second.distance
    ]
    # SIFT lists a point once for each of its orientations.
    points = np.array(list({match[:2]: match for match in matches}.values()), np.float32)
    if len(points) < settings.min_inliers:
        return None
    homography, agrees = cv2.findHomography(points[:, 2:], points[:, :2], cv2.RANSAC, settings.tolerance)
    if homography is None or agrees.sum() < settings.min_inliers or not _is_plausible(homography, later):
        return None
    return Registration(homography, points[agrees.ravel() > 0, :2])


def _describe(picture: np.ndarray) -> tuple[list[tuple[float, float]], np.ndarray]:
    sift = cv2.SIFT.create(contrastThreshold=CONTRAST_THRESHOLD)
    points, features = sift.detectAndCompute(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None)
    return [(point.pt[0], point.pt[1]) for point in points], features


def _is_plausible(homography: np.ndarray, picture: np.ndarray) -> bool:
    height, width = picture.shape[:2]
    corners = np.array([[(0, 0), (width, 0), (width, height), (0, height)]], np.float64)
    moves = (cv2.perspectiveTransform(corners, homography) - corners)[0]
    return bool(np.abs(moves - moves.mean(axis=0)).max() < MAX_DISTORTION * max(height, width) / 2)
