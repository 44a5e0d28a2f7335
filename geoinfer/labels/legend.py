"""From the labels that users wrote to the classes of a map."""

from __future__ import annotations

import logging
import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from geoinfer.errors import LabelError
from geoinfer.models.card import MapClass, default_colour

log = logging.getLogger(__name__)

MAX_CLASSES = 255


def class_name(label: object) -> str:
    """One spelling for a label: no stray spaces, and 7 for 07 or 7.0."""
    name = " ".join(unicodedata.normalize("NFC", str(label)).split())
    whole = re.fullmatch(r"([-+]?[0-9]{1,18})(\.0*)?", name)
    return str(int(whole[1])) if whole else name


def loose_name(name: str) -> str:
    """For matching class names that differ in case, spaces, hyphens, underscores or Unicode form."""
    return unicodedata.normalize("NFC", name).casefold().translate(str.maketrans("", "", " _-"))


def make_legend(names: Iterable[str], source: object) -> tuple[MapClass, ...]:
    """Whole numbers stay the codes of their classes where a map can hold them. Names count from 1."""
    distinct = sorted(set(names), key=lambda name: (name.casefold(), name))
    if len(distinct) > MAX_CLASSES:
        raise LabelError(
            f"{source} has over {MAX_CLASSES} different labels, more than a map can hold. "
            "Check that they are classes, not identifiers or measurements."
        )
    for first, second in pairwise(distinct):
        if first.casefold() == second.casefold():
            raise LabelError(
                f"{source} has both the labels {first!r} and {second!r}. Spell each class one way."
            )
    codes = list(range(1, len(distinct) + 1))
    if all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in distinct):
        distinct.sort(key=int)
        numbers = [int(name) for name in distinct]
        if all(0 <= number <= MAX_CLASSES for number in numbers):
            spare = max(set(range(MAX_CLASSES + 1)) - set(numbers))
            codes = [number or spare for number in numbers]
        if moved := [f"{old} as {new}" for old, new in zip(numbers, codes, strict=True) if old != new]:
            log.warning("Map codes run from 1 to 255, so maps store %s's class %s.", source, ", ".join(moved))
    return tuple(
        MapClass(name=name, code=code, colour=default_colour(code))
        for name, code in zip(distinct, codes, strict=True)
    )
