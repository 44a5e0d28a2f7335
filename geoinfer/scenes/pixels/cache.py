"""A least-recently-used cache in which no two threads make the same entry."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Sized)


class Cache(Generic[Value]):
    """Entries that were made together are dropped together, so they may be views of one array."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._batches: OrderedDict[Hashable, Mapping[Any, Value]] = OrderedDict()
        self._batch_of: dict[Hashable, Hashable] = {}
        self._claimed: set[Hashable] = set()
        self._nbytes = 0

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        [(_, value)] = self.fetch([[key]], lambda _: [make()])
        return value

    def fetch(
        self, batches: Iterable[Sequence[Key]], make: Callable[[list[Key]], Iterable[Value]]
    ) -> Iterator[tuple[Key, Value]]:
        """Yield every entry, in any order; `make` gets the missing keys of one batch at a time.

        A thread waits for another only when it has nothing left to make.
        """
        wanted = {key: number for number, batch in enumerate(batches) for key in batch}
        while wanted:
            with self._changed:
                while not (free := [key for key in wanted if key not in self._claimed]):
                    self._changed.wait()
                ready = {key: self._use(key) for key in free if key in self._batch_of}
                mine = [] if ready else [key for key in free if wanted[key] == wanted[free[0]]]
                self._claimed.update(mine)
            for key, value in (ready or self._make(mine, make)).items():
                del wanted[key]
                yield key, value

    def _use(self, key: Hashable) -> Value:
        self._batches.move_to_end(batch := self._batch_of[key])
        return self._batches[batch][key]

    def _make(self, keys: list[Key], make: Callable[[list[Key]], Iterable[Value]]) -> dict[Key, Value]:
        made = {}
        try:
            made = dict(zip(keys, make(keys), strict=True))
            return made
        finally:
            with self._changed:
                if made:
                    self._batches[keys[0]] = made
                    self._batch_of |= dict.fromkeys(made, keys[0])
                    self._nbytes += sum(value.nbytes for value in made.values())
                while self._nbytes > self.budget and len(self._batches) > 1:
                    for key, value in self._batches.popitem(last=False)[1].items():
                        del self._batch_of[key]
                        self._nbytes -= value.nbytes
                self._claimed.difference_update(keys)
                self._changed.notify_all()
