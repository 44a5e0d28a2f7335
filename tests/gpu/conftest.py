import pytest

from geoinfer.errors import DeviceError
from geoinfer.runtimes.gpu import gpu_name


@pytest.fixture(scope="session", autouse=True)
def gpu():
    """With a GPU, missing libraries are failures and not skips."""
    try:
        return gpu_name()
    except DeviceError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def engine_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "engine-cache"
    monkeypatch.setenv("GEOINFER_CACHE", str(folder))
    return folder
