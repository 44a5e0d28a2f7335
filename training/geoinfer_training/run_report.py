"""A finished run as one web page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from geoinfer.cli.score_text import describe_overall
from geoinfer.quality.report import Cell, Chart, Charts, Facts, Report, Section, Series, Table
from geoinfer_training.curves import curves


def run_report(
    request: dict[str, Any],
    report: dict[str, Any],
    history: list[dict[str, Any]],
    sections: Sequence[Section],
) -> Report:
    """Scores and curves where the run has them, then the method's own `sections`, then the settings."""
    verdict = [f"Trained on {request['source']}.", *report.get("notes", ())]
    leading = []
    if "confusion" in report:
        verdict.insert(1, f"On held-out data: {describe_overall(report)}.")
        leading.append(Section("By class", [_class_table(report)]))
    if panels := curves(history):
        charts = [
            Charts([Chart(title, [Series(name, *line) for name, line in lines.items()])], "epoch", "")
            for title, lines in panels.items()
        ]
        leading.append(Section("Curves", charts))
    settings = Section("Settings", [Facts(dict(_flatten(request)))])
    return Report(f"Training: {report['run']}", verdict, [*leading, *sections, settings])


def _class_table(report: dict[str, Any]) -> Table:
    rows: list[list[str | Cell]] = []
    for index, (name, figures) in enumerate(report["classes"].items()):
        support = figures["support"]
        shares = [f"{figures[key]:.3f}" if support else "" for key in ("precision", "recall", "f1")]
        counts = [
            Cell(str(count), good=count / support * (column == index), bad=count / support)
            if count
            else Cell("·")
            for column, count in enumerate(report["confusion"][index])
        ]
        rows.append([f"{index + 1} {name}", *shares, *counts])
    columns = ["Class", "Precision", "Recall", "F1", *(f"as {number + 1}" for number in range(len(rows)))]
    return Table(columns, rows, "Rows are the labelled classes. The counts say what the model took them for.")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Names as --set writes them."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, "" if key == "recipe" else f"{prefix}{key}.")
        elif value not in (None, "", []):
            yield prefix + key, str(value)
