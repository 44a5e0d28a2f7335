"""The accuracy report. Every figure in it comes from the result that --json prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from geoinfer.engine.orientation import Orientation
from geoinfer.engine.tile import quicklook_box, quicklook_pixels, quicklook_step
from geoinfer.maps.preview import paint_classes
from geoinfer.maps.reader import StoredMap
from geoinfer.quality.accuracy.wording import class_table, verdict
from geoinfer.quality.report import Bar, Bars, Cell, Facts, Gallery, Picture, Report, Section, Table
from geoinfer.quality.report.blocks import Block

PROVENANCE = {"Scene": "SCENE", "Model": "MODEL_NAME"}
MEANING = (
    "User's accuracy is how much of what the map calls a class truly is that class. Producer's accuracy "
    "is how much of the true class the map found."
)
ESTIMATED = (
    " The estimated area corrects the mapped area for both kinds of error: report it, with its 95% interval, "
    "in place of the mapped one."
)


def accuracy_report(result: dict[str, Any], stored: StoredMap) -> Report:
    classes = result["classes"]
    columns, rows = class_table(result)
    named: list[list[str | Cell]] = [
        [Cell(name, swatch=row["colour"]), *rest] for row, (name, *rest) in zip(classes, rows, strict=True)
    ]
    by_class: list[Block] = [Table(columns, named), MEANING + (ESTIMATED if result["design"] else "")]
    by_class.append(
        Bars(
            {
                "User's accuracy": _bars(classes, "users_accuracy"),
                "Producer's accuracy": _bars(classes, "producers_accuracy"),
            }
        )
    )
    matrices: list[Block] = [_matrix(classes, result["error_matrix"], ",", f"Counts of {result['unit']}.")]
    if result["area_matrix"]:
        matrices.append(_matrix(classes, result["area_matrix"], ".2%", "Estimated shares of the area."))
    facts = {"Map": result["map"], "Reference": result["reference"]}
    facts |= {
        name: stored.header.provenance[tag]
        for name, tag in PROVENANCE.items()
        if tag in stored.header.provenance
    }
    sections = [Section("By class", by_class), Section("Error matrix", matrices)]
    sections.append(Section("What was assessed", [_map_picture(stored, classes), Facts(facts)]))
    return Report(f"Accuracy: {stored.path.name}", verdict(result), sections)


def _bars(classes: Sequence[dict[str, Any]], figure: str) -> list[Bar]:
    return [Bar(row["name"], row[figure], row[f"{figure}_margin"], row["colour"]) for row in classes]


def _matrix(classes: Sequence[dict[str, Any]], values: list[list[float]], form: str, caption: str) -> Table:
    rows: list[list[str | Cell]] = []
    for index, (row, line) in enumerate(zip(classes, values, strict=True)):
        shares = np.divide(line, sum(line) or 1).tolist()
        cells = [
            Cell(format(value, form) if value else "·", good=share * (column == index), bad=share)
            for column, (value, share) in enumerate(zip(line, shares, strict=True))
        ]
        rows.append([Cell(row["name"], swatch=row["colour"]), *cells, format(sum(line), form)])
    totals = np.sum(values, axis=0).tolist()
    rows.append(["Total", *(format(total, form) for total in (*totals, sum(totals)))])
    columns = ["Map class", *(row["name"] for row in classes), "Total"]
    return Table(columns, rows, f"{caption} Rows are the map's classes, columns the reference's.")


def _map_picture(stored: StoredMap, classes: Sequence[dict[str, Any]]) -> Gallery:
    grid, legend = stored.header.grid, stored.header.legend
    step = quicklook_step(grid.shape)
    whole = quicklook_box(grid.box, step)
    small = np.zeros(whole.shape, np.uint8)
    with stored.reader() as read:
        for box in stored.tiles():
            small[quicklook_box(box, step).within(whole)] = read(box)[quicklook_pixels(box, step)]
    shown = {code for row in classes if row["mapped_share"] for code in row["codes"]}
    picture = Picture(paint_classes(Orientation.of(grid).upright(small), legend), "The map")
    return Gallery(
        [picture], [(entry.name, entry.colour) for entry in legend if entry.code in shown], columns=2
    )
