import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def aerial_sample(sample):
    return sample.with_name("aerial.jpg")


@pytest.fixture(scope="session")
def photo(aerial_sample):
    """The aerial sample as H,W,3 bytes."""
    return np.asarray(Image.open(aerial_sample))
