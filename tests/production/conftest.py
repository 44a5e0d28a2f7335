import pytest

from toys import PLAIN, dense_model


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The options that map a toy scene with the toy model."""
    return ("--model", dense_model(tmp_path_factory.mktemp("model") / "toy.onnx"), *PLAIN)
