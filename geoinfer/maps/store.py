"""Finished tiles on disk, where a later run of the same job finds them."""

from __future__ import annotations

import dataclasses
import shutil
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from geoinfer.engine.tile import ClassTile
from geoinfer.errors import ModelError, OutputError, SceneError
from geoinfer.grid import Box
from geoinfer.outputs import writing

# Has data, has confidence, and the quicklook's shape. NumPy's own formats take longer to parse than
# a tile takes to write.
_HEADER = struct.Struct("<??3I")
_CHECKSUM_BYTES = 4


@dataclasses.dataclass(frozen=True)
class TileStore:
    """A tile's file holds the header, quicklook, classes, any confidence, and a checksum of all these."""

    folder: Path

    def has(self, box: Box) -> bool:
        """A power cut can leave a file without its contents, so the checksum is read."""
        try:
            content = self._path(box).read_bytes()
        except OSError:
            return False
        body = content[:-_CHECKSUM_BYTES]
        return len(body) > _HEADER.size and content[-_CHECKSUM_BYTES:] == _checksum(body)

    def put(self, tile: ClassTile) -> None:
        quicklook = np.empty((0, 0, 0), np.float32) if tile.quicklook is None else tile.quicklook
        header = _HEADER.pack(tile.has_data, tile.confidence is not None, *quicklook.shape)
        arrays = (quicklook, tile.classes, tile.confidence)
        body = b"".join([header, *(array.tobytes() for array in arrays if array is not None)])
        self._path(tile.box).write_bytes(body + _checksum(body))

    def get(self, box: Box) -> ClassTile:
        content = self._path(box).read_bytes()
        has_data, has_confidence, *shape = _HEADER.unpack_from(content)
        quicklook = np.ndarray(shape, np.float32, content, _HEADER.size)
        layers = np.ndarray(
            (1 + has_confidence, *box.shape), np.uint8, content, _HEADER.size + quicklook.nbytes
        )
        confidence = layers[1] if has_confidence else None
        return ClassTile(box, layers[0], confidence, quicklook if quicklook.size else None, has_data)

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

    def note_publishing(self, files: Iterable[Path]) -> None:
        """Remember files that are about to move into place, by what a move does not change."""
        for file in files:
            self._mark(file).touch()

    def has_published(self, file: Path) -> bool:
        """Whether `file` is one that this job put there before it was killed."""
        return file.is_file() and self._mark(file).exists()

    def _mark(self, file: Path) -> Path:
        stat = file.stat()
        return self.folder / f"published-{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}"

    def _path(self, box: Box) -> Path:
        return self.folder / ("_".join(str(edge) for edge in box) + ".tile")


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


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
            if is_hopeless or fingerprint is None or not any(store.folder.glob("*.tile")):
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
