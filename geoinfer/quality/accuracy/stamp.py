"""The note by which each sample point remembers its stratum.

It is one text field, which no spreadsheet rounds or reformats, and it is enough to weight the point
against any map of the same ground.
"""

import re

from geoinfer.errors import LabelError
from geoinfer.maps.tally import SQUARE_METRES_PER_HECTARE
from geoinfer.quality.accuracy.census import Stratum

STAMP_FIELD = "stratum"
STAMP_VERSION = 1

_VERSION = re.compile(r"geoinfer(\d{1,9})\b", re.IGNORECASE)
_STAMP = re.compile(r"geoinfer1 class (\d{1,3}) has (\d{1,18}) of (\d{1,18}) px (\d{1,18}) m2", re.IGNORECASE)


def write_stamp(stratum: Stratum) -> str:
    area = round(stratum.hectares * SQUARE_METRES_PER_HECTARE)
    return f"geoinfer{STAMP_VERSION} class {stratum.code} has {stratum.pixels} of {stratum.of} px {area} m2"


def read_stamp(text: str, source: object) -> Stratum | None:
    """None for a point that `geoinfer sample` did not draw."""
    if not (version := _VERSION.match(text)):
        return None
    if int(version[1]) > STAMP_VERSION:
        raise LabelError(f"{source} was drawn by a later geoinfer. Upgrade geoinfer.")
    found = _STAMP.fullmatch(text)
    if not found or not 0 < int(found[2]) <= int(found[3]):
        raise LabelError(
            f"{source} has the damaged {STAMP_FIELD} {text!r}. Restore it from the original sample."
        )
    code, pixels, of, area = map(int, found.groups())
    return Stratum(code, pixels, of, area / SQUARE_METRES_PER_HECTARE)
