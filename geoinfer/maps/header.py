"""Everything about a map but its pixels."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path

from geoinfer.engine.job import MapJob
from geoinfer.grid import Box, Grid
from geoinfer.models.card import MapClass
from geoinfer.models.choice import missing_bands
from geoinfer.version import __version__

MAP_VERSION = 1


@dataclass(frozen=True)
class MapHeader:
    grid: Grid
    legend: tuple[MapClass, ...]
    provenance: dict[str, str]
    has_confidence: bool = False

    @classmethod
    def of(cls, job: MapJob) -> MapHeader:
        reading = {decision.subject: decision.value for decision in job.scene.decisions}
        provenance = {
            "SCENE": job.scene.name,
            "MODEL_NAME": job.model.card.name,
            "MODEL_SHA256": job.model.sha256,
            "SCENE_READING": json.dumps(reading),
            "MISSING_BANDS": json.dumps(missing_bands(job.scene, job.model)),
        }
        # The grid's own sizes are the more exact, unless the user had to correct them.
        used, measured = job.scene.pixel_size, job.scene.grid.pixel_size
        if used and not (measured and math.isclose(math.prod(used), math.prod(measured), rel_tol=0.1)):
            provenance["PIXEL_AREA"] = str(math.prod(used))
        return cls(job.grid, job.model.card.legend, provenance, job.options.confidence)

    def pixel_area(self, box: Box) -> float | None:
        """Square metres under the central pixel of `box`, if that is known."""
        stated = self.provenance.get("PIXEL_AREA")
        return float(stated) if stated else self.grid.pixel_area(box)

    @property
    def tags(self) -> dict[str, str]:
        return self.provenance | {
            "CLASS_NAMES": json.dumps({entry.code: entry.name for entry in self.legend}),
            "GEOINFER_VERSION": __version__,
            "GEOINFER_MAP_VERSION": str(MAP_VERSION),
        }


@dataclass(frozen=True)
class MapPaths:
    """A map's file, and the files beside it."""

    classes: Path

    @property
    def legend(self) -> Path:
        return self.classes.with_name(self.classes.name + ".aux.xml")

    @property
    def preview(self) -> Path:
        return self.classes.with_suffix(".png")

    @property
    def confidence(self) -> Path:
        return self.classes.with_suffix(".confidence.tif")
