"""How a map is cut into tiles: arithmetic only."""

from geoinfer.grid import Box

# Tiles go row by row through panels this wide, so that the blocks a row shares with the next one
# are still in memory however wide the scene is. One panel holds a Sentinel-2 tile.
PANEL_WIDTH = 11_264
MIN_TILE_HEIGHT = 64


def plan_tiles(area: Box, tile_shape: tuple[int, int], block_width: int = 1) -> list[Box]:
    """Tiles that cover `area` exactly once, in the order that decodes each stored block once."""
    height, width = tile_shape
    tiles = [
        Box(top, left, top + height, left + width).overlap(area)
        for top in range(area.top - area.top % height, area.bottom, height)
        for left in range(area.left - area.left % width, area.right, width)
    ]
    return sorted(tiles, key=lambda tile: tile.left // max(PANEL_WIDTH, block_width))


def fit_to_blocks(tile_shape: tuple[int, int], block_width: int) -> tuple[int, int]:
    """Flatten tiles over strips wider than a panel: a row of tiles holds all its strips in memory."""
    height, width = tile_shape
    while height * block_width > tile_shape[0] * PANEL_WIDTH and height >= 2 * MIN_TILE_HEIGHT:
        height, width = height // 2, width * 2
    return height, width
