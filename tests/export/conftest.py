import json

import numpy as np
import pytest
import torch

from scene_cuts import cut, reflectance
from toys import PLAIN, read_map


@pytest.fixture
def mapped(geoinfer, tmp_path):
    """`mapped(scene, model, *options)` gives the map's classes."""

    def classify(scene, model, *options):
        geoinfer("classify", scene, "--model", model, "-o", tmp_path / "map.tif", "--overwrite", *options)
        return read_map(tmp_path / "map.tif")

    return classify


@pytest.fixture
def card_file(tmp_path):
    def write(**fields):
        usual = {
            "kind": "window",
            "bands": ["B04", "B03", "B02"],
            "pixel_size": 10,
            "classes": ["a", "b", "c"],
        }
        (tmp_path / "card.json").write_text(json.dumps(usual | fields))
        return tmp_path / "card.json"

    return write


@pytest.fixture
def check_windows(mapped, sample, tmp_path):
    """Maps of several sizes, made without overlap, hold a torch network's class at each window's centre."""

    def check(model, network, bands, window, *options):
        found, wanted = [], []
        for rows, columns in ((1, 1), (2, 3), (5, 4)):
            scene = cut(sample, tmp_path / "cut.tif", rows * window + 3, columns * window + 1, 300, 400)
            classes = mapped(scene, model, "--stride", window, *PLAIN, *options)
            found += classes[window // 2 :: window, window // 2 :: window].ravel().tolist()
            windows = (
                torch.from_numpy(reflectance(scene, bands))
                .unfold(1, window, window)
                .unfold(2, window, window)
            )
            with torch.no_grad():
                wanted += (1 + network(windows.flatten(1, 2).transpose(0, 1)).argmax(1)).tolist()
        # A centre lies half a pixel towards the next window, which can tip a near tie.
        assert np.equal(found, wanted).sum() >= len(wanted) - 1
        assert max(map(wanted.count, wanted)) < len(wanted) - 3

    return check
