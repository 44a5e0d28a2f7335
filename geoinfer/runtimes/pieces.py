"""Running an input in pieces, for graphs and devices that take only some shapes."""

from collections.abc import Callable, Iterator

import numpy as np

Run = Callable[[np.ndarray], np.ndarray]


def full_batches(batch: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Batches of exactly `size`. The last is filled up with repeats."""
    for start in range(0, len(batch), size):
        yield batch.take(range(start, start + size), axis=0, mode="wrap")


def in_batches(run: Run, batch: np.ndarray, size: int) -> np.ndarray:
    """For a `run` that takes batches of exactly `size`."""
    if len(batch) == size:
        return run(batch)
    return np.concatenate([run(part) for part in full_batches(batch, size)])[: len(batch)]


def in_blocks(run: Run, batch: np.ndarray, side: int, halo: int) -> np.ndarray:
    """For a dense `run` that takes at most `side` pixels each way, with `halo` all round."""
    tops, lefts = (range(0, length - 2 * halo, side) for length in batch.shape[-2:])
    if len(tops) == len(lefts) == 1:
        return run(batch)
    span = side + 2 * halo
    return np.block(
        [
            [run(np.ascontiguousarray(batch[..., top : top + span, left : left + span])) for left in lefts]
            for top in tops
        ]
    )
