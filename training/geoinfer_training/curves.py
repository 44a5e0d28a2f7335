"""A run's losses and validation scores as a picture."""

from pathlib import Path
from typing import Any

from geoinfer.outputs import staged


def draw_curves(history: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    panels = [panel for panel in ("losses", "scores") if any(entry[panel] for entry in history)]
    figure = Figure(figsize=(5.5 * len(panels), 3.8), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name in dict.fromkeys(name for entry in history for name in entry[panel]):
            points = [(entry["epoch"], entry[panel][name]) for entry in history if name in entry[panel]]
            axes.plot(*zip(*points, strict=True), marker=".", label=name)
        axes.set(xlabel="epoch", title="Training loss" if panel == "losses" else "Validation")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    with staged(path, overwrite=True) as temporary:
        figure.savefig(temporary, format="png")
