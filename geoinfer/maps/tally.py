"""How much ground each class covers."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from geoinfer.engine.tile import ClassTile
from geoinfer.maps.header import MapHeader

SQUARE_METRES_PER_HECTARE = 10_000


@dataclass
class Tally:
    header: MapHeader

    def __post_init__(self) -> None:
        self.pixels: Counter[int] = Counter()
        self.hectares = dict.fromkeys((entry.code for entry in self.header.legend), 0.0)

    def add(self, tile: ClassTile) -> None:
        pixel_area = self.header.pixel_area(tile.box) or 0.0
        for code in self.hectares:
            count = int(np.count_nonzero(tile.classes == code))  # several times faster than bincount
            self.pixels[code] += count
            self.hectares[code] += count * pixel_area / SQUARE_METRES_PER_HECTARE

    def summary(self) -> dict[str, Any]:
        grid, mapped = self.header.grid, self.pixels.total()
        has_areas = self.header.pixel_area(grid.box) is not None
        classes = [
            {
                "code": entry.code,
                "name": entry.name,
                "pixels": self.pixels[entry.code],
                "share": self.pixels[entry.code] / mapped if mapped else 0.0,
                "hectares": self.hectares[entry.code] if has_areas else None,
            }
            for entry in self.header.legend
        ]
        return {"classes": classes, "nodata_pixels": grid.height * grid.width - mapped}
