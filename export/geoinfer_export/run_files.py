"""What a run keeps beside its model so that it can be exported again: the float graph, and samples."""

from __future__ import annotations

import hashlib
import zipfile
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from geoinfer.errors import ModelError
from geoinfer.outputs import staged
from geoinfer_export.samples import Samples

SUFFIX = ".source.npz"
VERSION = 1
MAX_SAMPLE_BYTES = 2**25


@dataclass(frozen=True)
class Kept:
    """`graph` is empty where the model file itself is the float graph."""

    graph: bytes
    calibration: Samples
    validation: Samples


def store_model(path: Path, content: bytes, kept: Kept) -> None:
    arrays = {
        "version": np.array(VERSION),
        "model": np.array(hashlib.sha256(content).hexdigest()),
        "graph": np.frombuffer(kept.graph, np.uint8),
    }
    for role, samples in (("calibration", kept.calibration), ("validation", kept.validation)):
        samples = samples.thinned(MAX_SAMPLE_BYTES)
        for number, (call, labels) in enumerate(zip(samples.calls, samples.labels, strict=True)):
            arrays |= {f"{role}.{number}.{place}": array for place, array in enumerate((labels, *call))}
    with staged(path, overwrite=True) as partial:
        np.savez(partial.with_suffix(SUFFIX), allow_pickle=False, **arrays)
        partial.write_bytes(content)


def read_kept(model_path: Path, sha256: str) -> Kept | None:
    """What was stored with this very model, if anything."""
    path = model_path.with_suffix(SUFFIX)
    if not path.is_file():
        return None
    try:
        with np.load(path) as arrays:
            if arrays["version"] > VERSION:
                raise ModelError(f"{path} was written by a later geoinfer. Upgrade geoinfer.")
            if arrays["model"] != sha256:
                return None
            return Kept(
                arrays["graph"].tobytes(), _samples(arrays, "calibration"), _samples(arrays, "validation")
            )
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ModelError(
            f"{path} is damaged ({error}). Restore it from a copy, or remove it to export {model_path} alone."
        ) from error


def _samples(arrays: np.lib.npyio.NpzFile, role: str) -> Samples:
    def call(number: int) -> list[np.ndarray]:
        names = (f"{role}.{number}.{place}" for place in count())
        return [arrays[name] for name in takewhile(arrays.__contains__, names)]

    rows = list(takewhile(len, map(call, count())))
    return Samples([tuple(row[1:]) for row in rows], [row[0] for row in rows])
