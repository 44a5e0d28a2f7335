"""Temporary copies of files that can only be decoded from their start."""

import os
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from geoinfer.errors import SceneError
from geoinfer.scenes.pixels.cache import Cache


class ScratchFile:
    """Deleted when nothing refers to it any more, or at exit."""

    def __init__(self, write: Callable[[Path], None]) -> None:
        descriptor, name = tempfile.mkstemp(prefix="geoinfer-")
        os.close(descriptor)
        self.path = Path(name)
        weakref.finalize(self, _delete, self.path, os.getpid())
        write(self.path)
        self.nbytes = self.path.stat().st_size


_COPIES: Cache[ScratchFile] = Cache(budget=8 * 2**30)


def scratch_copy(token: str, source: str, write: Callable[[Path], None]) -> ScratchFile:
    try:
        return _COPIES.get(token, lambda: ScratchFile(write))
    except OSError as error:
        raise SceneError(
            f"Cannot unpack {source} into {tempfile.gettempdir()}: {error}. Make room there, or set TMPDIR."
        ) from error


def _delete(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        path.unlink(missing_ok=True)
