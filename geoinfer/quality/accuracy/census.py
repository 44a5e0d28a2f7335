"""How many pixels of each class a map has, and in which tiles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geoinfer.engine.tile import ClassTile
from geoinfer.grid import Box
from geoinfer.maps.reader import MapError, StoredMap
from geoinfer.maps.tally import Tally


@dataclass(frozen=True)
class Stratum:
    """One class of a map. `of` counts the pixels of all classes. Off the Earth, `hectares` is 0."""

    code: int
    pixels: int
    of: int
    hectares: float


@dataclass(frozen=True)
class Census:
    """`running` has, for each tile and stratum, the pixels up to and including that tile."""

    strata: list[Stratum]
    tiles: list[Box]
    running: np.ndarray

    @classmethod
    def of(cls, stored: StoredMap) -> Census:
        tally, tiles, running, mapped = Tally(stored.header), stored.tiles(), [], 0
        codes = sorted(entry.code for entry in stored.header.legend)
        with stored.reader() as read:
            for box in tiles:
                classes = read(box)
                tally.add(ClassTile(box, classes))
                running.append([tally.pixels[code] for code in codes])
                mapped += int(np.count_nonzero(classes))
                if mapped != tally.pixels.total():
                    stray = np.setdiff1d(classes, [0, *codes])[0]
                    raise MapError(
                        f"{stored.path} holds the code {stray}, which its tag CLASS_NAMES does not name. "
                        "If the map was resampled, do that again with nearest neighbour."
                    )
        if not mapped:
            raise MapError(f"{stored.path} is empty: every pixel is cloud or nodata. Map a clearer scene.")
        strata = [Stratum(code, tally.pixels[code], mapped, tally.hectares[code]) for code in codes]
        present = [stratum.pixels > 0 for stratum in strata]
        return cls([stratum for stratum in strata if stratum.pixels], tiles, np.array(running)[:, present])
