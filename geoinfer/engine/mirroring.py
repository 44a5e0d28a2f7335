"""What a model sees beyond the data: a mirror image, which keeps both colour and texture."""

import numpy as np

from geoinfer.grid import Box

# Each pass reaches twice its `reach` for a source. The second one fills corners.
PASSES = 2


def mirror_source(box: Box, extent: Box) -> Box:
    """The part of `extent` that `box` covers or mirrors."""
    mirrored = Box(
        2 * extent.bottom - box.bottom,
        2 * extent.right - box.right,
        2 * extent.top - box.top,
        2 * extent.left - box.left,
    )
    return box.span(mirrored).overlap(extent)


def mirror_edges(array: np.ndarray, held: Box, wanted: Box) -> np.ndarray:
    """Cut `wanted` from an array that covers `held`, mirroring it where `wanted` reaches outside."""
    source = mirror_source(wanted, held)
    array, held = array[..., *source.within(held)], source
    whole = held.span(wanted)
    if whole != held:
        margins = [
            (held.top - whole.top, whole.bottom - held.bottom),
            (held.left - whole.left, whole.right - held.right),
        ]
        array = np.pad(array, [(0, 0)] * (array.ndim - 2) + margins, mode="symmetric")
    return array[..., *wanted.within(whole)]


def fill_margin(reach: int) -> int:
    """How far from a pixel `mirror_into_gaps` may look."""
    return 2 * PASSES * reach


def mirror_into_gaps(values: np.ndarray, valid: np.ndarray, reach: int) -> None:
    """Fill nodata within `reach` pixels of data, in place, across the nearest edge in its row or column."""
    if not reach:
        return
    valid = valid.copy()
    for _ in range(PASSES):
        rows, columns = np.nonzero(~valid & (_may_reach(valid, reach) | _may_reach(valid.T, reach).T))
        across_distance, across = _mirror_in_line(valid, rows, columns)
        down_distance, down = _mirror_in_line(valid.T, columns, rows)
        in_row = across_distance <= down_distance
        near = np.minimum(across_distance, down_distance) <= reach
        source_rows, source_columns = (
            np.where(in_row, rows, down)[near],
            np.where(in_row, across, columns)[near],
        )
        values[:, rows[near], columns[near]] = values[:, source_rows, source_columns]
        valid[rows[near], columns[near]] = True


def _may_reach(valid: np.ndarray, reach: int) -> np.ndarray:
    """At least the pixels with data within `reach` in their column. Most of a wide gap has none."""
    runs = np.logical_or.reduceat(valid, np.arange(0, len(valid), reach))
    near = runs.copy()
    near[1:] |= runs[:-1]
    near[:-1] |= runs[1:]
    return near.repeat(reach, axis=0)[: len(valid)]


def _mirror_in_line(
    valid: np.ndarray, lines: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For gap pixels: the distance to data along their line, and the place in it to copy from."""
    length = valid.shape[1]
    index, nowhere = np.arange(length, dtype=np.int32), np.int32(2**29)
    before = np.maximum.accumulate(np.where(valid, index, -nowhere), axis=1)[lines, places]
    after = np.minimum.accumulate(np.where(valid, index, nowhere)[:, ::-1], axis=1)[
        lines, length - 1 - places
    ]
    edge = np.where(places - before <= after - places, before, after)
    image = (2 * edge - places - np.sign(edge - places)).clip(0, length - 1)
    return np.abs(edge - places), np.where(valid[lines, image], image, edge)
