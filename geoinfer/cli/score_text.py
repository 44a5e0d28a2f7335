"""Scores as text, for the commands that measure a model."""

from typing import Any

_OVERALL = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "kappa": "kappa",
    "calibration_error": "calibration error",
}


def describe_overall(scores: dict[str, Any]) -> str:
    return ", ".join(
        f"{word} {scores[key]:.4f}" for key, word in _OVERALL.items() if scores.get(key) is not None
    )


def describe_scores(scores: dict[str, Any]) -> str:
    """The overall figures, then a row for each class with its part of the confusion matrix."""
    width = max(len("class"), *map(len, scores["classes"]))
    cell = 1 + len(str(max(len(scores["classes"]), *map(max, scores["confusion"]))))
    numbers = "".join(f"{number:>{cell}}" for number in range(1, len(scores["classes"]) + 1))
    lines = [
        describe_overall(scores),
        "",
        f"    {'class':<{width}} precision recall     F1  samples | predicted as {numbers}",
    ]
    for number, (name, row) in enumerate(zip(scores["classes"], scores["confusion"], strict=True), start=1):
        figures = scores["classes"][name]
        shares = "{precision:9.3f} {recall:6.3f} {f1:6.3f}".format(**figures) if figures["support"] else ""
        counts = "".join(f"{count or '.':>{cell}}" for count in row)
        lines.append(f"{number:>3} {name:<{width}} {shares:23} {figures['support']:8} | {'':12} {counts}")
    return "\n".join(lines)
