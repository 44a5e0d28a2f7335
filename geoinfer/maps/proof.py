"""Proof that a raster reached the disk. When space runs out, GDAL may write nodata and raise nothing."""

import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geoinfer.grid import Box
from geoinfer.raster_files import open_raster

_LOST = "part of it did not reach the disk"


@dataclass
class Proof:
    checksums: dict[Box, int] = field(default_factory=dict)

    def note(self, box: Box, pixels: np.ndarray) -> None:
        """`pixels` are all the bands, in the type that the file stores."""
        self.checksums[box] = zlib.crc32(np.ascontiguousarray(pixels).data)

    def check_plain(self, path: Path, levels: int) -> None:
        """An uncompressed TIFF and its overviews take a known number of bytes."""
        with open_raster(path) as raster:
            side, shape, found = raster.block_shapes[0][0], raster.shape, len(raster.overviews(1))
        blocks = sum(np.prod(-(-np.array(shape) // (side << level))) for level in range(levels + 1))
        if found != levels or path.stat().st_size < blocks * side**2:
            raise OSError(_LOST)

    def check(self, path: Path) -> None:
        """Read the finished file back. Syncing it brings out the failures of network file systems."""
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        with open_raster(path) as raster:
            for box, checksum in self.checksums.items():
                if zlib.crc32(raster.read(window=box.window)) != checksum:
                    raise OSError(_LOST)
