import itertools

import pytest
import rasterio

from toys import PLAIN, dense_model, read_map, window_model, write_scene


@pytest.fixture(scope="session")
def toy_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy_models")
    return {"dense": dense_model(folder / "dense.onnx"), "window": window_model(folder / "window.onnx")}


@pytest.fixture(scope="session")
def mapped(geoinfer, tmp_path_factory):
    """`mapped(pixels, model, *options, **profile)` saves a scene, classifies it and gives the classes.

    `mapped.path` and `mapped.summary` describe the last map.
    """
    folder, numbers = tmp_path_factory.mktemp("mapped"), itertools.count()

    def run(pixels, model, *options, **profile):
        number = next(numbers)
        scene, run.path = (
            write_scene(folder / f"{number}.tif", pixels, **profile),
            folder / f"{number}.map.tif",
        )
        run.summary = geoinfer(
            "classify", scene, "-o", run.path, "--model", model, *PLAIN, "--json", *options
        ).json
        return read_map(run.path)

    return run


@pytest.fixture(scope="session")
def real(sample):
    """The sample's pixels, and the keywords that save them under the right band names."""
    with rasterio.open(sample) as raster:
        return raster.read(), {"bands": raster.descriptions}
