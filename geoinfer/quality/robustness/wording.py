"""The verdict of a robustness test, for the report and the terminal alike."""

from typing import Any

from geoinfer.quality.robustness.tally import FRAGILE

FAMILY_NAMES = {"drift": "Drift", "mask": "Masking", "kdrop": "K-drop", "cs2c": "CS2C", "all": "All"}
NOTABLE_SHARE = 0.01  # of the map: a smaller class is too noisy to be called the weakest
SIGNIFICANT = 0.05


def condition_name(row: dict[str, Any]) -> str:
    name = f"{FAMILY_NAMES[row['corruption']]} {row['severity']} on {row['target']}"
    return f"{name}, without {' '.join(row['dropped'])}" if row.get("dropped") else name


def verdict(result: dict[str, Any]) -> list[str]:
    models, is_scene = result["models"], result["kind"] == "scene"
    lines = []
    if result["passed"] is not None:
        lines.append(failure(result) or f"Retention is at least the required {result['fail_below']:.1%}.")
    lines += [_on_scene(model, result) if is_scene else _on_chips(model) for model in models]
    if is_scene and len(models) == 1:
        lines.append(_weak_spots(models[0]))
    widest = {(row["model"], row["baseline"]): row for row in result["comparisons"]}
    lines += [_comparison(row) for row in widest.values()]
    if is_scene:
        lines.append("A stable map can still be wrong: geoinfer sample and assess measure its accuracy.")
    return lines


def failure(result: dict[str, Any]) -> str | None:
    """Why the test did not meet --fail-below, if it did not."""
    if result["passed"] is not False:
        return None
    failed = [model["name"] for model in result["models"] if model["retention"] < result["fail_below"]]
    return f"The retention of {' and '.join(failed)} is below the required {result['fail_below']:.1%}."


def _over(model: dict[str, Any]) -> str:
    count = len(model["conditions"])
    return f"on average over {count} corruptions" if count > 1 else "under the one corruption"


def _on_scene(model: dict[str, Any], result: dict[str, Any]) -> str:
    margin = f" (± {100 * model['retention_margin']:.1f}, from a sample)" if result["sample"] else ""
    return (
        f"With {model['name']}, {model['retention']:.1%}{margin} of the map keeps its class {_over(model)}, "
        f"and {model['worst']['score']:.1%} under the worst ({condition_name(model['worst'])})."
    )


def _on_chips(model: dict[str, Any]) -> str:
    return (
        f"{model['name']} retains {model['retention']:.1%} of its clean macro-F1 of "
        f"{model['clean_score']:.3f} {_over(model)}, and scores {model['worst']['score']:.3f} under the "
        f"worst ({condition_name(model['worst'])})."
    )


def _weak_spots(model: dict[str, Any]) -> str:
    text = (
        f"{model['stable_share']:.1%} of the map never changes, and {model['fragile_share']:.1%} changes "
        f"under more than {FRAGILE}% of the corruptions."
    )
    notable = [row for row in model["classes"] if row["share"] >= NOTABLE_SHARE and row["becomes"]]
    if weakest := min(notable, key=lambda row: row["retention"], default=None):
        text += (
            f" The weakest class is {weakest['name']}, which keeps {weakest['retention']:.1%} and most often "
            f"turns into {next(iter(weakest['becomes']))}."
        )
    return text


def _comparison(row: dict[str, Any]) -> str:
    counts = f"{row['wins']} wins, {row['ties']} ties, {row['losses']} losses"
    p_value, difference = row["wilcoxon_p_holm"], row["mean_difference"]
    if p_value is None or p_value >= SIGNIFICANT:
        return f"{row['model']} and {row['baseline']} do not clearly differ ({difference:+.3f}; {counts})."
    side = "above" if difference > 0 else "below"
    return f"{row['model']} scores {abs(difference):.3f} {side} {row['baseline']} on average ({counts})."
