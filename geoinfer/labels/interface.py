"""What every reader of labels gives."""

from typing import Protocol

import numpy as np

from geoinfer.grid import Box
from geoinfer.models.card import MapClass

UNLABELLED = -1


class Labels(Protocol):
    @property
    def classes(self) -> tuple[MapClass, ...]:
        """The classes that occur on the grid."""
        ...

    def read(self, box: Box) -> np.ndarray:
        """For each pixel of a box inside the grid, an int16 index into `classes`, or UNLABELLED."""
        ...
