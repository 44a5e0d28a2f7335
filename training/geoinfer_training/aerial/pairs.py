"""Registered pairs of pictures. Each is registered once, and the run keeps its inliers."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import Field

from geoinfer.cli.progress import progress_bar
from geoinfer.engine.mirroring import mirror_into_gaps
from geoinfer.scenes import ReadOptions
from geoinfer_training.aerial.pictures import to_picture, white_level
from geoinfer_training.aerial.registration import RegistrationSettings, register
from geoinfer_training.aerial.tiles import Tile, list_tiles
from geoinfer_training.digests import digest_arrays
from geoinfer_training.errors import TrainingError
from geoinfer_training.recipe import Settings
from geoinfer_training.run import Run, write_json

log = logging.getLogger(__name__)

REGISTRATIONS = "registration.json"
REGISTRATIONS_VERSION = 1
MIN_DATA_SHARE = 0.9
_WHITE_TILES = 64


class PairSettings(Settings):
    """The [pairs] table of a recipe. Imagery that is known to be finer is reduced to `pixel_size`."""

    tile: int = Field(default=256, ge=64, le=2048)
    pixel_size: float | None = Field(default=None, gt=0)
    limit: int = Field(default=4000, ge=2)


@dataclass(frozen=True)
class Pair:
    """Square pictures on one grid, and the x, y of the points that both show."""

    earlier: np.ndarray
    later: np.ndarray
    inliers: np.ndarray


@dataclass(frozen=True)
class Dates:
    """Both dates of each named tile, before registration."""

    pictures: dict[str, list[np.ndarray]]

    @property
    def digest(self) -> str:
        return digest_arrays(*chain.from_iterable(self.pictures.values()))


def read_dates(earlier: str, later: str, reading: ReadOptions, settings: PairSettings, seed: int) -> Dates:
    """The tiles in which both dates have data; a random choice of them, if there are too many."""
    tiles = list_tiles(earlier, later, reading, settings.tile, settings.pixel_size)
    filled = filter(
        None, (_read(tiles[index]) for index in np.random.default_rng(seed).permutation(len(tiles)))
    )
    sample = list(islice(filled, min(_WHITE_TILES, settings.limit)))
    if not sample:
        raise TrainingError(f"{earlier} and {later} have no data in common. Check that they show one place.")
    whites = [white_level(np.stack([dates[date] for _, dates in sample])) for date in range(2)]
    pictures = {
        name: [to_picture(values, white) for values, white in zip(dates, whites, strict=True)]
        for name, dates in islice(chain(sample, filled), settings.limit)
    }
    if len(pictures) == settings.limit < len(tiles):
        log.info("Using %d of %d tiles: raise pairs.limit for more.", settings.limit, len(tiles))
    return Dates(dict(sorted(pictures.items())))


def register_pairs(dates: Dates, settings: RegistrationSettings, run: Run) -> tuple[list[Pair], list[str]]:
    """The pairs, and the names of the tiles that could not be registered."""
    path = run.folder / REGISTRATIONS
    key = {"version": REGISTRATIONS_VERSION, "data": dates.digest, "settings": settings.model_dump()}
    if run.process.is_main and not _is_stored(path, key):
        write_json(path, key | {"pairs": _register_all(dates, settings)})
    run.process.wait_for_others()
    found = json.loads(path.read_bytes())["pairs"]
    pairs = [
        _align(dates.pictures[name], np.array(entry["homography"]), np.array(entry["inliers"]))
        for name, entry in found.items()
        if entry
    ]
    return pairs, [name for name, entry in found.items() if not entry]


def _read(tile: Tile) -> tuple[str, list[np.ndarray]] | None:
    dates = []
    for date in (tile.earlier, tile.later):
        values = date.read(tile.grid)
        valid = np.isfinite(values[0])
        if valid.mean() < MIN_DATA_SHARE:
            return None
        values = np.nan_to_num(values)
        mirror_into_gaps(values, valid, len(valid))
        dates.append(values)
    return tile.name, dates


def _is_stored(path: Path, key: dict[str, Any]) -> bool:
    try:
        return key.items() <= json.loads(path.read_bytes()).items()
    except (OSError, ValueError):
        return False


def _register_all(dates: Dates, settings: RegistrationSettings) -> dict[str, Any]:
    found: dict[str, Any] = {}
    with progress_bar("Registering") as report:
        for name, (earlier, later) in dates.pictures.items():
            result = register(earlier, later, settings)
            found[name] = result and {
                "homography": result.homography.tolist(),
                "inliers": result.inliers.astype(float).round(1).tolist(),
            }
            report(len(found), len(dates.pictures))
    return found


def _align(pictures: list[np.ndarray], homography: np.ndarray, inliers: np.ndarray) -> Pair:
    earlier, later = pictures
    moved = cv2.warpPerspective(
        later, homography, earlier.shape[:2], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return Pair(earlier, moved, inliers)
