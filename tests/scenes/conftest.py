import numpy as np
import pytest
import rasterio

from file_server import serving
from scene_forms import ESA, METRES


@pytest.fixture(scope="session")
def stack(sample):
    """240 x 300 px of fields, woods and lagoon, each band constant over its native pixels."""
    with rasterio.open(sample) as raster:
        planes = raster.read(window=((120, 360), (420, 720)))
    steps = [METRES[band] // 10 for band in ESA]
    native = np.stack(
        [
            plane[::step, ::step].repeat(step, 0).repeat(step, 1)
            for plane, step in zip(planes, steps, strict=True)
        ]
    )
    native.flags.writeable = False
    return native


@pytest.fixture(scope="session")
def photo(stack):
    """An 8-bit picture that reaches white and holds no black."""
    return np.clip((stack[[3, 2, 1]] - 300.0) / 5, 1, 255).astype(np.uint8)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address under which `tmp_path` is served."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(tmp_path) as address:
        yield address


@pytest.fixture
def refusal(geoinfer, tmp_path, tmp_path_factory):
    """`refusal(scene)` is the message with which `classify` fails, leaving nothing behind."""

    def run(scene, *options):
        folder = tmp_path_factory.mktemp("refused")
        message = geoinfer("classify", scene, "-o", folder / "map.tif", *options, status=1).stderr
        assert not list(folder.glob("map*"))
        # The folder is named after the test, whose words must not pass for the message's.
        return " ".join(message.replace(tmp_path.name, "").split())

    return run
