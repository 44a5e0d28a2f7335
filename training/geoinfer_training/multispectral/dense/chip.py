"""One training sample of the `sentinel2` model, and sets of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geoinfer_training.multispectral.dense.labelling import UNKNOWN, allowed_classes

SIZE = 64


@dataclass
class Chip:
    """C,H,W reflectance in the first C bands, each pixel's allowed classes, and the whole chip's class."""

    values: np.ndarray
    labels: np.ndarray
    whole: int = UNKNOWN

    def cover_with(self, values: np.ndarray, opacity: np.ndarray) -> None:
        self.values += opacity * (values[: len(self.values)] - self.values)

    def brighten(self, spectrum: np.ndarray, amount: np.ndarray) -> None:
        self.values += spectrum[: len(self.values)] * amount

    def relabel(self, where: np.ndarray, labels: np.ndarray | int) -> None:
        """A chip that has gained new classes no longer has one of its own."""
        np.copyto(self.labels, labels, where=where, casting="unsafe")
        self.whole = UNKNOWN


@dataclass(frozen=True)
class Chips:
    """Surface reflectance N,C,H,W in half precision, with the labels of `Chip`."""

    values: np.ndarray
    labels: np.ndarray
    classes: np.ndarray

    @classmethod
    def labelled(cls, values: np.ndarray, covers: np.ndarray, classes: np.ndarray) -> Chips:
        labels = [
            allowed_classes(cover, int(own), chip.astype(np.float32))
            for chip, cover, own in zip(values, covers, classes, strict=True)
        ]
        return cls(values, np.stack(labels), classes)

    def __len__(self) -> int:
        return len(self.classes)
