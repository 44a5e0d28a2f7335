"""How a map is cut into tiles: arithmetic only."""

import math
from itertools import pairwise

from geoinfer.grid import PANEL_WIDTH, Box

MIN_TILE_HEIGHT = 64
SHARED_TILE_HEIGHT = 512
BUSY_SHARE = 0.75
MAX_TILE_VALUES = 13_000_000


def plan_tiles(area: Box, tile_shape: tuple[int, int], block_width: int = 1, lead: int = 0) -> list[Box]:
    """Tiles that cover `area` exactly once, in the order that decodes each stored block once.

    Tiles end `lead` pixels before each multiple of their size, so that a halo of that width ends with
    a block: a tile then touches four blocks, not nine.
    """
    tiles = [
        Box(top, left, bottom, right)
        for top, bottom in pairwise(_cuts(area.top, area.bottom, tile_shape[0], lead))
        for left, right in pairwise(_cuts(area.left, area.right, tile_shape[1], lead))
    ]
    return sorted(tiles, key=lambda tile: (tile.left + lead) // max(PANEL_WIDTH, block_width))


def _cuts(start: int, stop: int, size: int, lead: int) -> list[int]:
    lead = min(lead, size // 2)
    first = (start + lead) // size * size + size
    # The last tile takes in a remainder as thin as its halo, which it would read anyway.
    return [start, *(edge - lead for edge in range(first, stop - lead, size)), stop]


def scale_tile(tile_shape: tuple[int, int], step: float, bands: int) -> tuple[int, int]:
    """A model's tile in scene pixels, of which `step` make one of the model's.

    A finer scene takes larger tiles, so that halos stay a small share, as far as memory allows.
    Doubling keeps them on the file's blocks.
    """
    height, width = (round(length * min(1.0, step)) for length in tile_shape)
    largest = min((1.3 * step) ** 2 * math.prod(tile_shape), MAX_TILE_VALUES / bands)
    while step > 1 and 2 * height * width <= largest:
        height, width = (2 * height, width) if height < width else (height, 2 * width)
    return height, width


def share_out(tile_shape: tuple[int, int], area: Box, workers: int) -> tuple[int, int]:
    """Halve large tiles until a small scene keeps most workers busy. Each halving adds to the halos."""
    height, width = tile_shape
    while height > SHARED_TILE_HEIGHT and math.prod(area.shape) < BUSY_SHARE * workers * height * width:
        height, width = height // 2, width // 2
    return height, width


def flatten_tile(tile_shape: tuple[int, int], max_height: int) -> tuple[int, int]:
    """The same area in fewer rows, for striped files: a row of tiles holds all its strips in memory."""
    height, width = tile_shape
    while height > max_height and height >= 2 * MIN_TILE_HEIGHT:
        height, width = height // 2, width * 2
    return height, width
