import numpy as np
import pytest
import rasterio


@pytest.fixture(scope="session")
def pines(sample):
    return sample.with_name("indian_pines.tif")


@pytest.fixture(scope="session")
def pines_labels(sample):
    return sample.with_name("indian_pines_labels.tif")


@pytest.fixture(scope="session")
def cube(pines):
    """Indian Pines, shaped B,H,W."""
    with rasterio.open(pines) as raster:
        return raster.read()


@pytest.fixture(scope="session")
def truth(pines_labels):
    with rasterio.open(pines_labels) as raster:
        return raster.read(1)


@pytest.fixture(scope="session")
def save_envi():
    """Writes a B,H,W cube and gives its header."""

    def save(path, values, wavelengths=None, **fields):
        count, height, width = values.shape
        values.astype("<f4").tofile(path.with_suffix(".bsq"))
        header = {"samples": width, "lines": height, "bands": count, "data type": 4, "interleave": "bsq"}
        header |= {"byte order": 0, "reflectance scale factor": 10_000}
        if wavelengths is not None:
            header |= {"wavelength units": "nm", "wavelength": np.array(wavelengths).tolist()}
        text = "".join(f"{key} = {value}\n" for key, value in (header | fields).items())
        path.write_text("ENVI\n" + text.replace("[", "{").replace("]", "}"))
        return path

    return save
