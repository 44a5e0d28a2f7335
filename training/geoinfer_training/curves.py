"""A run's losses and validation scores, epoch by epoch."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from geoinfer.outputs import staged

Line = tuple[list[int], list[float]]

_PANELS = {"losses": "Training loss", "scores": "Validation"}


def curves(history: list[dict[str, Any]]) -> dict[str, dict[str, Line]]:
    """The epochs and values of each named line, by the title of its panel."""
    panels: dict[str, dict[str, Line]] = defaultdict(dict)
    for entry in history:
        for key, title in _PANELS.items():
            for name, value in entry[key].items():
                epochs, values = panels[title].setdefault(name, ([], []))
                epochs.append(entry["epoch"])
                values.append(value)
    return panels


def draw_curves(history: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    panels = curves(history)
    figure = Figure(figsize=(5.5 * len(panels), 3.8), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name, line in panels[title].items():
            axes.plot(*line, marker=".", label=name)
        axes.set(xlabel="epoch", title=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    with staged(path, overwrite=True) as temporary:
        figure.savefig(temporary, format="png")
