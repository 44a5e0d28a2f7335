"""Where to look for a sample of a scene."""

import math
from collections import deque
from collections.abc import Iterator

from geoinfer.grid import Box
from geoinfer.scenes.delivery import Delivery

_PATIENCE = 6  # empty sites before the file's index of blocks is worth reading


class Sites:
    """Each chunk at most once, in an order that spreads any first few over the scene.

    If many prove empty, the rest are taken fullest first, going by their compressed size.
    """

    def __init__(self, delivery: Delivery) -> None:
        self._store = delivery.base.store
        self._is_only_store = all(layer.store is self._store for layer in delivery.layers)
        chunks = self._store.chunks(delivery.grid.box)
        count = len(chunks)
        jump = next(jump for jump in range(round(count * 0.618), 2 * count) if math.gcd(jump, count) == 1)
        self._waiting = deque(chunks[(count * 5 // 11 + visit * jump) % count] for visit in range(count))
        self._empty: list[Box] = []
        self._sizes: dict[Box, int] = {}
        self._largest_empty = 0

    def __iter__(self) -> Iterator[Box]:
        while self._waiting:
            yield self._waiting.popleft()

    def report(self, site: Box, *, has_data: bool) -> None:
        if has_data:
            # Once data is known to take more room than emptiness, what takes no more is empty too.
            if self._sizes.get(site, 0) > self._largest_empty:
                self._drop_up_to(self._largest_empty)
            return
        self._empty.append(site)
        if len(self._empty) == _PATIENCE:
            self._rank_by_size()

    def _rank_by_size(self) -> None:
        sites = [*self._empty, *self._waiting]
        sizes = self._store.packed_sizes(sites)
        if sizes is not None:
            self._sizes = dict(zip(sites, sizes, strict=True))
            self._largest_empty = max(sizes[: len(self._empty)])
            self._waiting = deque(sorted(self._waiting, key=lambda site: -self._sizes[site]))
            if self._is_only_store:
                self._drop_up_to(0)

    def _drop_up_to(self, size: int) -> None:
        while self._waiting and self._sizes[self._waiting[-1]] <= size:
            self._waiting.pop()
