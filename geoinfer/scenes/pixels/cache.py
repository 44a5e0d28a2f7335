"""A least-recently-used cache in which no two threads make the same entry."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Generic, Protocol, TypeVar


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Sized)


class Cache(Generic[Value]):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._entries: OrderedDict[Hashable, Value] = OrderedDict()
        self._claimed: set[Hashable] = set()
        self._nbytes = 0

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        [(_, value)] = self.fetch({key: make})
        return value

    def fetch(self, makers: Mapping[Key, Callable[[], Value]]) -> Iterator[tuple[Key, Value]]:
        """Yield every entry, in any order: a thread waits for another only when it has nothing to make."""
        wanted = dict(makers)
        while wanted:
            with self._changed:
                while all(key in self._claimed for key in wanted):
                    self._changed.wait()
                ready = [(key, self._entries[key]) for key in wanted if key in self._entries]
                for key, _ in ready:
                    self._entries.move_to_end(key)
                if not ready:
                    mine = next(key for key in wanted if key not in self._claimed)
                    self._claimed.add(mine)
            for key, value in ready or [(mine, self._make(mine, wanted[mine]))]:
                del wanted[key]
                yield key, value

    def _make(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value = None
        try:
            value = make()
            return value
        finally:
            with self._changed:
                if value is not None:
                    self._entries[key] = value
                    self._nbytes += value.nbytes
                    while self._nbytes > self.budget and len(self._entries) > 1:
                        self._nbytes -= self._entries.popitem(last=False)[1].nbytes
                self._claimed.remove(key)
                self._changed.notify_all()
