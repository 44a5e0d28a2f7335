"""Finished tiles on disk, where a later run of the same job finds them."""

from __future__ import annotations

import dataclasses
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from geoinfer.engine.tile import ClassTile
from geoinfer.errors import ModelError, OutputError, SceneError
from geoinfer.grid import Box
from geoinfer.outputs import writing


@dataclasses.dataclass(frozen=True)
class TileStore:
    folder: Path

    def has(self, box: Box) -> bool:
        """A power cut can leave a renamed file without its contents, so the checksums are read."""
        try:
            with zipfile.ZipFile(self._path(box)) as archive:
                return archive.testzip() is None
        except (OSError, zipfile.BadZipFile):
            return False

    def put(self, tile: ClassTile) -> None:
        arrays = {name: value for name, value in vars(tile).items() if value is not None}
        partial = self._path(tile.box).with_suffix(".part")
        with writing(self.folder), partial.open("wb") as file:
            np.savez(file, **arrays)
        partial.replace(self._path(tile.box))

    def get(self, box: Box) -> ClassTile:
        with np.load(self._path(box)) as arrays:
            return ClassTile(
                box,
                arrays["classes"],
                arrays.get("confidence"),
                arrays.get("quicklook"),
                bool(arrays["has_data"]),
            )

    def fresh_folder(self, name: str) -> Path:
        """An empty folder on the map's file system."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name

    @property
    def publishing_mark(self) -> Path:
        """Exists once this job has begun to move its files into place."""
        return self.folder / "publishing"

    def _path(self, box: Box) -> Path:
        return self.folder / ("_".join(str(edge) for edge in box) + ".npz")


@contextmanager
def open_store(target: Path, fingerprint: str) -> Iterator[TileStore]:
    """The store for the map `target`, for one run at a time. It holds only tiles of this fingerprint.

    It outlives an interrupted run, and is removed after a finished or a hopeless one.
    """
    root = target.with_name(f".{target.name}.partial")
    with _sole_writer(target):
        store = TileStore(root / fingerprint)
        with writing(target):
            if not store.folder.exists():
                shutil.rmtree(root, ignore_errors=True)
                store.folder.mkdir(parents=True)
        try:
            yield store
        except (SceneError, ModelError):
            shutil.rmtree(root)
            raise
        except BaseException:
            if not any(store.folder.iterdir()):
                shutil.rmtree(root)
            raise
        shutil.rmtree(root)


@contextmanager
def _sole_writer(target: Path) -> Iterator[None]:
    path = target.with_name(f".{target.name}.lock")
    lock = FileLock(path, timeout=0)
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise OutputError(
                f"Another geoinfer is writing {target}. Wait for it, or choose another output."
            ) from None
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()
