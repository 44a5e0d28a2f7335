"""Maps with known classes, and what a browser would make of a report."""

import csv
import json
from html.parser import HTMLParser

import numpy as np
import rasterio
from affine import Affine

# An equal-area projection, so that a pixel is exactly 0.09 ha.
EQUAL_AREA = {"crs": "EPSG:3035", "transform": Affine(30, 0, 4_321_000, 0, -30, 3_210_000)}
AWKWARD = ["<script>alert(1)</script>", '=HYPERLINK("x")', "Forêt, & co"]


def write_classes(path, classes, names=None, nodata=0, **place):
    classes = np.asarray(classes, np.uint8)
    with rasterio.open(
        path, "w", "GTiff", *classes.shape[::-1], 1, dtype="uint8", nodata=nodata, **(EQUAL_AREA | place)
    ) as raster:
        raster.write(classes, 1)
        if names:
            raster.update_tags(CLASS_NAMES=json.dumps(dict(enumerate(names, start=1))))
    return path


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.tags[-1:] != ["style"]:
            self.text += data

    @property
    def is_inert(self):
        """It runs nothing and loads nothing."""
        return "script" not in self.tags and all(link.startswith("data:image/") for link in self.addresses)
