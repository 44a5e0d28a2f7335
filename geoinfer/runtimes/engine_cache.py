"""TensorRT engines on disk. Building one takes from seconds to minutes."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock

from geoinfer.errors import OutputError
from geoinfer.outputs import staged, writing

logger = logging.getLogger(__name__)

_DIGEST_BYTES = 32


def engine_path(graph: bytes, *facts: object) -> Path:
    """Named by the graph's content and by `facts`, all else that an engine depends on."""
    folder = os.environ.get("GEOINFER_CACHE") or Path(
        os.environ.get("XDG_CACHE_HOME") or "~/.cache", "geoinfer"
    )
    key = hashlib.sha256(graph + repr(facts).encode()).hexdigest()
    return Path(folder, "engines", f"{key}.engine").expanduser()


def cached_engine(path: Path, build: Callable[[], bytes]) -> bytes:
    """The engine at `path`, built if it is missing or damaged. Processes that share it build it once."""
    engine = _read(path)
    if engine:
        return engine
    try:
        with ExitStack() as held:
            with writing(path):
                # An engine is machine code, so no one else may put one here.
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(path.with_suffix(".lock")))
            engine = _read(path)
            if not engine:
                engine = build()
                with staged(path, overwrite=True) as partial:
                    partial.write_bytes(hashlib.sha256(engine).digest() + engine)
    except OutputError as error:
        logger.warning("%s Until then, or until GEOINFER_CACHE names another, every start builds it.", error)
    return engine or build()


def _read(path: Path) -> bytes:
    try:
        stored = path.read_bytes()
    except OSError:
        return b""
    digest, engine = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return engine if hashlib.sha256(engine).digest() == digest else b""
