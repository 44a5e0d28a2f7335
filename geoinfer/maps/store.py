"""Finished tiles on disk, where a later run of the same job finds them."""

from __future__ import annotations

import dataclasses
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        except (OSError, EOFError, zipfile.BadZipFile):
            return False

    def put(self, tile: ClassTile) -> None:
        arrays = {name: value for name, value in vars(tile).items() if value is not None}
        partial = self._path(tile.box).with_suffix(".part")
        with partial.open("wb") as file:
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

    @contextmanager
    def workshop(self) -> Iterator[Path]:
        """An empty folder on the map's file system. What a failure leaves there only takes up space."""
        folder = self.folder / "ready"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def publishing_mark(self) -> Path:
        """Exists once this job has begun to move its files into place."""
        return self.folder / "publishing"

    def _path(self, box: Box) -> Path:
        return self.folder / ("_".join(str(edge) for edge in box) + ".npz")


@contextmanager
def open_store(target: Path, fingerprint: str | None, is_remote: bool = False) -> Iterator[TileStore]:
    """The store for the map `target`, for one run at a time. It holds only tiles of this fingerprint.

    It outlives a run only if the next can use it. A local scene or a model that failed must change
    first, and the fingerprint with it; a server may simply come back.
    """
    root = _root(target)
    with sole_writer(target):
        store = TileStore(root / (fingerprint or "once"))
        with writing(target):
            if fingerprint is None or not store.folder.exists():
                shutil.rmtree(root, ignore_errors=True)
                store.folder.mkdir(parents=True)
        try:
            yield store
        except BaseException as error:
            is_hopeless = isinstance(error, ModelError) or (isinstance(error, SceneError) and not is_remote)
            if is_hopeless or fingerprint is None or not any(store.folder.glob("*.npz")):
                shutil.rmtree(root, ignore_errors=True)
            raise
        shutil.rmtree(root, ignore_errors=True)


def discard_store(target: Path) -> None:
    """Remove what a run left that was killed between finishing `target` and tidying up."""
    with sole_writer(target):
        shutil.rmtree(_root(target), ignore_errors=True)


@contextmanager
def sole_writer(target: Path) -> Iterator[None]:
    """The system releases the lock of a process that dies, so none is ever stale."""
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
        # Removed while it is held, or two later runs could each lock a file of this name.
        # Windows refuses that, and removes the file on release.
        with suppress(OSError):
            path.unlink()
        lock.release()


def _root(target: Path) -> Path:
    return target.with_name(f".{target.name}.partial")
