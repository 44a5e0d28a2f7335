"""What the engine needs of a runtime."""

from typing import Protocol

import numpy as np


class Runtime(Protocol):
    device: str
    # How many pixels of windows it takes best at once.
    batch_pixels: int

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        """Logits for float32 reflectance shaped N,C,H,W. Safe to call from several threads.

        `others` are the further inputs of a graph model, in the order of its file.
        """
        ...
