"""What `geoinfer assess` does."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from geoinfer.errors import GeoinferError
from geoinfer.maps.reader import open_map
from geoinfer.quality.accuracy.census import Census
from geoinfer.quality.accuracy.comparison import Comparison, Reference, compare
from geoinfer.quality.accuracy.design import DESIGNS, Design
from geoinfer.quality.accuracy.figures import counted_figures, estimated_figures
from geoinfer.quality.accuracy.matching import Legend, match_key
from geoinfer.quality.accuracy.page import accuracy_report
from geoinfer.quality.report import check_report_path, write_report

RESULT_VERSION = 1


def assess(
    map_path: str | Path,
    reference: str | Path,
    output: str | Path | None = None,
    *,
    label_field: str | None = None,
    legend: Legend | None = None,
    design: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """A map's accuracy against points, polygons or a raster; for a probability sample, its areas too.

    `legend` says what the reference's labels mean: a CSV file, or a dict from a label to a map class, a
    list of them, or None to leave it out. `design` is "stratified" or "simple", for random points that
    `sample` did not draw. `output` names an HTML report.
    """
    if design not in (None, *DESIGNS):
        raise GeoinferError(f"There is no design {design}. Choose {' or '.join(DESIGNS)}.")
    if output is not None:
        check_report_path(Path(output), overwrite)
    stored = open_map(map_path)
    census = Census.of(stored)
    comparison = compare(stored, census, Reference(Path(reference), label_field, legend, design))
    result = {
        "version": RESULT_VERSION,
        "map": str(stored.path),
        "reference": str(reference),
        "report": output and str(output),
        **_summary(comparison, census),
    }
    if output is not None:
        write_report(accuracy_report(result, stored), Path(output), overwrite)
    return result


def _summary(comparison: Comparison, census: Census) -> dict[str, Any]:
    """Matrices have a row for each map class and a column for each reference class."""
    design, shared, counts = comparison.design, comparison.matching.classes, comparison.confusion.counts.T
    if isinstance(design, Design):
        overall, figures = estimated_figures(design, comparison.mapped, comparison.true, len(shared))
        basis = {"design": design.name, "why_no_estimates": None, "notes": design.notes}
    else:
        overall, figures = counted_figures(comparison.confusion)
        basis = {"design": None, "why_no_estimates": design, "notes": []}
    classes, shown = [], []
    for index, (one, own_figures) in enumerate(zip(shared, figures, strict=True)):
        strata = [
            stratum for stratum in census.strata if stratum.code in [entry.code for entry in one.entries]
        ]
        if strata or counts[:, index].any():
            shown.append(index)
            classes.append(
                {
                    "name": one.name,
                    "colour": one.colour,
                    "codes": [entry.code for entry in one.entries],
                    "labels": list(one.labels),
                    "mapped_share": sum(stratum.pixels / stratum.of for stratum in strata),
                    "mapped_hectares": sum(one.hectares for one in strata)
                    if census.strata[0].hectares
                    else None,
                    **own_figures,
                }
            )
    cut = np.ix_(shown, shown)
    if overall["area_matrix"]:
        overall["area_matrix"] = np.array(overall["area_matrix"])[cut].tolist()
    return {
        "unit": comparison.unit,
        "count": int(counts.sum()),
        "left_out": {why: count for why, count in comparison.left_out.items() if count},
        **basis,
        "matched": {
            label: one.map_name
            for one in shared
            for label in one.labels
            if one.entries and match_key(label) != match_key(one.map_name)
        },
        **overall,
        "classes": classes,
        "error_matrix": counts[cut].tolist(),
    }
