"""Comparing a map with reference points, polygons or a raster."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import geopandas
import numpy as np

from geoinfer.errors import LabelError
from geoinfer.labels import UNLABELLED, VECTOR_SUFFIXES, read_labels
from geoinfer.maps.reader import StoredMap
from geoinfer.quality.accuracy.census import Census
from geoinfer.quality.accuracy.design import Design, NoEstimate, find_design
from geoinfer.quality.accuracy.matching import LEFT_OUT, Legend, Matching, match_classes
from geoinfer.quality.accuracy.points import lay_points
from geoinfer.quality.metrics import Confusion
from geoinfer.tables import TABLE_SUFFIXES
from geoinfer.vectors import read_vector

WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}


@dataclass(frozen=True)
class Reference:
    """`design` is how the user says the points were drawn."""

    path: Path
    field: str | None = None
    legend: Legend | None = None
    design: str | None = None


@dataclass(frozen=True)
class Comparison:
    """`design` is a text where there is none: the reason. `mapped` and `true` are for points only."""

    unit: str
    matching: Matching
    confusion: Confusion
    left_out: dict[str, int]
    design: Design | str
    mapped: np.ndarray = field(default_factory=lambda: np.empty(0))
    true: np.ndarray = field(default_factory=lambda: np.empty(0))


def compare(stored: StoredMap, census: Census, reference: Reference) -> Comparison:
    path, suffix = reference.path, reference.path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        raise LabelError(f"{path} is a workbook. Save its sheet of points as CSV.")
    is_vector = suffix in VECTOR_SUFFIXES | TABLE_SUFFIXES
    features = read_vector(path) if is_vector else None
    if features is not None and features.empty:
        raise LabelError(f"{path} holds no points or polygons. Check that it was saved.")
    if features is not None and features.geom_type.isin(["Point", "MultiPoint"]).all():
        comparison = _compare_points(stored, census, reference, features)
    elif reference.design:
        raise LabelError(
            f"--design says how points were drawn, and {path} is not a set of points. Leave it out."
        )
    else:
        comparison = _compare_areas(stored, census, reference, is_vector)
    if not comparison.confusion.counts.any():
        raise LabelError(
            f"No label of {path} lies on a mapped pixel of {stored.path}: they are all on cloud or nodata, "
            "or left out by the legend. Check that it is for this map."
        )
    return comparison


def _compare_points(
    stored: StoredMap, census: Census, reference: Reference, features: geopandas.GeoDataFrame
) -> Comparison:
    points, legend = lay_points(features, reference.path, reference.field, stored), stored.header.legend
    on_map = points.codes > 0
    # The label of a point that lies elsewhere need not be one of this map's.
    labels = [label for label, counts in zip(points.labels, on_map, strict=True) if counts]
    matching = match_classes(legend, labels, reference.legend, reference.path)
    mapped, true = matching.of_codes(points.codes), matching.of_labels(points.labels)
    counted = on_map & (true != LEFT_OUT)
    left_out = {
        "off the map": int(np.count_nonzero(points.pixels < 0)),
        "on cloud or nodata": int(np.count_nonzero(~on_map & (points.pixels >= 0))),
        "without a label": labels.count(""),
        "left out by the legend": int(np.count_nonzero(on_map & ~counted)) - labels.count(""),
    }
    known = counted | (~on_map & np.array([bool(label) for label in points.labels]))
    design: Design | str
    try:
        design = find_design(
            points, known, census, reference.design, {entry.code: entry.name for entry in legend}
        )
        if not (design.used & on_map).any():
            design = "None of the points that were drawn at random lies on this map."
    except NoEstimate as reason:
        design = str(reason)
    confusion = Confusion.of(true[counted], mapped[counted], len(matching.classes))
    return Comparison("points", matching, confusion, left_out, design, mapped, true)


def _compare_areas(stored: StoredMap, census: Census, reference: Reference, is_vector: bool) -> Comparison:
    labels = read_labels(reference.path, stored.header.grid, reference.field)
    names = [entry.name for entry in labels.classes]
    matching = match_classes(stored.header.legend, names, reference.legend, reference.path)
    class_of, count = matching.of_labels(names), len(matching.classes)
    confusion, unmapped, ignored = Confusion(np.zeros((count, count), np.int64)), 0, 0
    with stored.reader() as read:
        for box in stored.tiles():
            indices = labels.read(box)
            if (labelled := indices != UNLABELLED).any():
                true, mapped = class_of[indices[labelled]], matching.of_codes(read(box)[labelled])
                counted = (true != LEFT_OUT) & (mapped != LEFT_OUT)
                confusion += Confusion.of(true[counted], mapped[counted], count)
                unmapped += int(np.count_nonzero(mapped == LEFT_OUT))
                ignored += int(np.count_nonzero(~counted & (mapped != LEFT_OUT)))
    cover = confusion.counts.sum() / census.strata[0].of
    reason = (
        f"{'Polygons are' if is_vector else 'A raster is'} not a random sample: the figures are exact counts "
        f"for the {cover:.1%} of the map that the reference covers. For estimates, draw points with "
        "geoinfer sample."
    )
    left_out = {"on cloud or nodata": unmapped, "left out by the legend": ignored}
    return Comparison("pixels", matching, confusion, left_out, reason)
