"""Telling one set of training data from another, so that a run never resumes on other data."""

import hashlib

import numpy as np


def digest_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.data)
    return digest.hexdigest()
