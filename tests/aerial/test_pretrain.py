"""`geoinfer pretrain`, on folders and on rasters."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling

from toys import write_scene

RGB = ("red", "green", "blue")
SMALL = ["loop.epochs=1", "views.window=64", "pairs.tile=128", "batch_size=4"]


@pytest.fixture
def pretrain(geoinfer, tmp_path):
    def run(earlier, later, *changes, status=0):
        settings = [part for change in (*SMALL, *changes) for part in ("--set", change)]
        return geoinfer(
            "pretrain", earlier, later, "-o", tmp_path / "run", "--json", *settings, status=status
        )

    return run


@pytest.fixture
def folders(photo, tmp_path):
    """The later date lies 5 px right of and 3 px below the earlier. Its last image shows other ground."""
    earlier, later = tmp_path / "earlier", tmp_path / "later"
    earlier.mkdir()
    later.mkdir()
    for index, (top, later_top) in enumerate([(0, 3), (150, 153), (300, 303), (450, 650)]):
        Image.fromarray(photo[top : top + 128, 500:628]).save(earlier / f"place{index}.png")
        Image.fromarray(photo[later_top : later_top + 128, 505:633]).save(
            later / f"place{index}.jpg", quality=90
        )
    return earlier, later


def shifts(report):
    """How far each registered tile's centre moves, in x and y."""
    entries = filter(None, json.loads(Path(report["registration"]).read_bytes())["pairs"].values())
    moved = np.array([np.array(entry["homography"]) @ (64, 64, 1) for entry in entries])
    return moved[:, :2] / moved[:, 2:] - 64


def test_folders_are_registered_and_the_failure_is_named(pretrain, folders):
    report = pretrain(*folders).json
    assert (report["registered"], report["unregistered"]) == (3, ["place3"])
    np.testing.assert_allclose(shifts(report), [(5, 3)] * 3, atol=0.3)
    assert set(report["losses"]) == {"contrastive", "spatial", "channel"}


def test_condition_1_of_table_8_has_one_pair_and_no_attention(pretrain, folders):
    losses = pretrain(*folders, "encoder.attention=none", "losses.pairs=[[1, 3]]").json["losses"]
    # Three stages, each near chance among three scenes.
    assert losses == {"contrastive": pytest.approx(3 * np.log(3), rel=0.5)}


def test_rasters_in_different_projections_meet_on_the_earlier_grid(pretrain, photo, tmp_path):
    pixels, grid = np.moveaxis(photo[:520, 240:760], -1, 0), Affine(0.3, 0, 5e5, 0, -0.3, 5e6)
    earlier = write_scene(tmp_path / "earlier.tif", pixels, bands=RGB, transform=grid, crs="EPSG:32612")
    misplaced = Affine.translation(1.8, 0) @ grid  # three pixels of 0.6 m too far east
    write_scene(tmp_path / "utm.tif", pixels, bands=RGB, transform=misplaced, crs="EPSG:32612")
    with (
        rasterio.open(tmp_path / "utm.tif") as source,
        WarpedVRT(source, crs="EPSG:4326", resampling=Resampling.bilinear) as warped,
    ):
        place = {"transform": warped.transform, "crs": warped.crs}
        later = write_scene(tmp_path / "later.tif", warped.read(), bands=RGB, **place)
    report = pretrain(earlier, later, "pairs.tile=120").json
    np.testing.assert_allclose(shifts(report), [(-3, 0)] * 4, atol=0.3)


def test_rasters_of_different_places_are_refused(pretrain, photo, tmp_path):
    pixels = np.moveaxis(photo[:300, :300], -1, 0)
    dates = [
        write_scene(tmp_path / f"{east}.tif", pixels, bands=RGB, transform=Affine(0.6, 0, east, 0, -0.6, 5e6))
        for east in (400_000, 500_000)
    ]
    assert "share no square" in pretrain(*dates, status=1).stderr
    assert not (tmp_path / "run").exists()


def test_sources_that_do_not_match_are_refused(pretrain, folders, sample):
    earlier, later = folders
    assert "two folders or two rasters" in pretrain(earlier, sample, status=1).stderr
    assert "no red, green and blue" in pretrain(sample, sample, status=1).stderr
    assert "could be registered" in pretrain(*folders, "registration.min_inliers=9999", status=1).stderr
    for path in list(later.iterdir()):
        path.rename(path.with_stem(f"{path.stem}_2022"))
    assert "namesake" in pretrain(earlier, later, status=1).stderr
