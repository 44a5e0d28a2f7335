"""What the engine needs of a runtime."""

from typing import Protocol

import numpy as np


class Runtime(Protocol):
    device: str

    def run(self, batch: np.ndarray) -> np.ndarray:
        """Logits for float32 reflectance shaped N,C,H,W. Safe to call from several threads."""
        ...
