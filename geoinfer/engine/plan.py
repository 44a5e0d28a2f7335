"""How a map is cut into tiles: arithmetic only."""

from itertools import pairwise

from geoinfer.grid import Box

# Tiles go row by row through panels this wide, so that the blocks a row shares with the next one
# are still in memory however wide the scene is. One panel holds a Sentinel-2 tile.
PANEL_WIDTH = 11_264
MIN_TILE_HEIGHT = 64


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
    return [start, *(edge - lead for edge in range(first, stop, size)), stop]


def fit_to_blocks(tile_shape: tuple[int, int], block_width: int) -> tuple[int, int]:
    """Flatten tiles over strips wider than a panel: a row of tiles holds all its strips in memory."""
    height, width = tile_shape
    while height * block_width > tile_shape[0] * PANEL_WIDTH and height >= 2 * MIN_TILE_HEIGHT:
        height, width = height // 2, width * 2
    return height, width
