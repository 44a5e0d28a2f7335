"""The parts of a report."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PIL import Image

from geoinfer.quality.report.charts import Charts


@dataclass(frozen=True)
class Cell:
    """`good` and `bad` tint the cell, from 0 to 1. `swatch` is a colour to show before the text."""

    text: str
    good: float = 0.0
    bad: float = 0.0
    swatch: str | None = None


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name the rows; the others hold figures."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True)
class Facts:
    facts: Mapping[str, str]


@dataclass(frozen=True)
class Picture:
    """A `photo` is stored with loss and scaled smoothly; maps and plots keep their exact colours."""

    image: Image.Image
    caption: str = ""
    photo: bool = False

    @property
    def address(self) -> str:
        kind, content = "jpeg" if self.photo else "png", io.BytesIO()
        self.image.save(content, kind, quality=85)
        return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


@dataclass(frozen=True)
class Gallery:
    """`legend` holds pairs of a name and its colour."""

    pictures: Sequence[Picture]
    legend: Sequence[tuple[str, str]] = ()
    columns: int = 3


@dataclass(frozen=True)
class Bar:
    """A share from 0 to 1, or None, and the margin of its interval."""

    name: str
    value: float | None
    margin: float | None
    colour: str


@dataclass(frozen=True)
class Bars:
    """Bar plots side by side, by title."""

    plots: Mapping[str, Sequence[Bar]]


Block = str | Table | Facts | Gallery | Charts | Bars


@dataclass(frozen=True)
class Section:
    """A string among the blocks is a paragraph."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """`verdict` comes first, a paragraph for each string. `passed` colours it, where there was a test."""

    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]
    passed: bool | None = None
