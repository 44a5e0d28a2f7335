"""A picture of the scene, its map and the legend, side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from geoinfer.engine.orientation import Orientation
from geoinfer.engine.tile import ClassTile, quicklook_box, quicklook_pixels, quicklook_step
from geoinfer.maps.header import MapHeader
from geoinfer.models.card import MapClass

MIN_PANEL = 480
GAP, LINE, FONT_SIZE = 12, 26, 17
MAX_LEGEND_LINES = 40
NODATA_COLOUR = (255, 255, 255)


class Preview:
    def __init__(self, header: MapHeader) -> None:
        self._header = header
        self._step = quicklook_step(header.grid.shape)
        self._box = quicklook_box(header.grid.box, self._step)
        self._classes = np.zeros(self._box.shape, np.uint8)
        self._scene = np.full((3, *self._box.shape), np.nan, np.float32)

    def add(self, tile: ClassTile) -> None:
        place = quicklook_box(tile.box, self._step).within(self._box)
        self._classes[place] = tile.classes[quicklook_pixels(tile.box, self._step)]
        if tile.quicklook is not None:
            self._scene[:, *place] = tile.quicklook

    def save(self, path: Path, classes: Sequence[dict[str, Any]]) -> None:
        """`classes` is the tally's list; the legend shows those on the map, largest first."""
        upright = Orientation.of(self._header.grid).upright
        pictures = [paint_classes(upright(self._classes), self._header.legend)]
        if not np.isnan(self._scene).all():
            pictures.insert(0, paint_scene(upright(self._scene)))
        zoom = max(1, MIN_PANEL // max(pictures[0].size))
        width, height = (length * zoom for length in pictures[0].size)

        font = ImageFont.load_default(FONT_SIZE)
        colours = {entry.code: entry.rgb for entry in self._header.legend}
        present = sorted((row for row in classes if row["pixels"]), key=lambda row: -row["pixels"])
        lines = [(colours[row["code"]], f"{row['name'][:40]}  {row['share']:.1%}") for row in present]
        lines = [*lines[:MAX_LEGEND_LINES], (NODATA_COLOUR, "No data or cloud")]
        legend_left = GAP + len(pictures) * (width + GAP)
        legend_width = LINE + round(max(font.getlength(text) for _, text in lines))
        size = (legend_left + legend_width + GAP, max(height, LINE * len(lines)) + 2 * GAP)

        sheet = Image.new("RGB", size, "white")
        for index, picture in enumerate(pictures):
            sheet.paste(
                picture.resize((width, height), Image.Resampling.NEAREST), (GAP + index * (width + GAP), GAP)
            )
        draw = ImageDraw.Draw(sheet)
        for index, (colour, text) in enumerate(lines):
            top = GAP + index * LINE
            draw.rectangle((legend_left, top, legend_left + FONT_SIZE, top + FONT_SIZE), colour, "grey")
            draw.text((legend_left + LINE, top - 1), text, "black", font)
        sheet.save(path, format="png", compress_level=1)


def paint_classes(classes: np.ndarray, legend: Sequence[MapClass]) -> Image.Image:
    palette = np.full((256, 3), NODATA_COLOUR, np.uint8)
    for entry in legend:
        palette[entry.code] = entry.rgb
    picture = Image.fromarray(classes)
    picture.putpalette(palette.tobytes())
    return picture.convert("RGB")


def paint_scene(reflectance: np.ndarray) -> Image.Image:
    """True colour from 3,H,W with NaN for nodata. Each band's darkest value is taken for haze."""
    known = reflectance[:, ~np.isnan(reflectance[0])]
    known = known[:, :: max(1, known.shape[1] // 50_000)]
    dark = np.percentile(known, 0.5, axis=1)[:, None, None].astype(np.float32)
    span = max(float(np.percentile(known - dark[:, 0], 99)), 0.08)
    shown = np.nan_to_num((reflectance - dark) / span, nan=1).clip(0, 1) ** 0.6
    return Image.fromarray(np.moveaxis((shown * 255).astype(np.uint8), 0, -1))
