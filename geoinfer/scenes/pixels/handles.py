"""A bounded pool of open GDAL datasets, each used by one thread at a time."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rasterio.io import DatasetReader

_MAX_IDLE = 32
# GDAL keeps a dataset's decoded blocks until it is closed. Closing handles that have read much
# bounds that cache without touching GDAL_CACHEMAX, which belongs to the whole process.
_MAX_CACHED_BYTES = 32 * 2**20


class _Idle(NamedTuple):
    token: str
    dataset: DatasetReader
    cached_bytes: int


class HandlePool:
    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            # A child would share its parent's file positions.
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Idle] = []

    @contextmanager
    def borrow(
        self, token: str, open_new: Callable[[], DatasetReader], nbytes: int
    ) -> Iterator[DatasetReader]:
        """Lend a dataset from which `nbytes` will be read. One that fails is closed."""
        with self._lock:
            idle = next((idle for idle in reversed(self._idle) if idle.token == token), None)
            if idle is not None:
                self._idle.remove(idle)
        dataset = open_new() if idle is None else idle.dataset
        try:
            yield dataset
        except BaseException:
            dataset.close()
            raise
        self._keep(_Idle(token, dataset, nbytes + (0 if idle is None else idle.cached_bytes)))

    def _keep(self, returned: _Idle) -> None:
        surplus = []
        with self._lock:
            self._idle.append(returned)
            while sum(idle.cached_bytes for idle in self._idle) > _MAX_CACHED_BYTES:
                surplus.append(max(self._idle, key=lambda idle: idle.cached_bytes))
                self._idle.remove(surplus[-1])
            if len(self._idle) > _MAX_IDLE:
                surplus.append(self._idle.pop(0))
        for idle in surplus:
            idle.dataset.close()


HANDLES = HandlePool()
