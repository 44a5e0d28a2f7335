"""The verdict of an assessment, for the report and the terminal alike."""

from typing import Any

NOTABLE_SHARE = 0.01  # of the map: a smaller class is not called the weakest


def per_cent(row: dict[str, Any], name: str) -> str:
    value, margin = row[name], row[f"{name}_margin"]
    if value is None:
        return "n/a"
    return f"{value:.1%}" if margin is None else f"{value:.1%} ± {100 * margin:.1f}"


def hectares(value: float | None, margin: float | None = None) -> str:
    if value is None:
        return "n/a"
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}" + ("" if margin is None else f" ± {margin:,.{decimals}f}")


def class_table(result: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Column names, and a row for each class."""
    in_hectares = result["classes"][0]["mapped_hectares"] is not None
    columns = ["Class", "User's accuracy", "Producer's accuracy", "Mapped (ha)" if in_hectares else "Mapped"]
    if result["design"]:
        columns.append("Estimated (ha)" if in_hectares else "Estimated")
    rows = [
        [
            row["name"],
            per_cent(row, "users_accuracy"),
            per_cent(row, "producers_accuracy"),
            hectares(row["mapped_hectares"]) if in_hectares else f"{row['mapped_share']:.1%}",
            hectares(row["hectares"], row["hectares_margin"]) if in_hectares else per_cent(row, "share"),
        ][: len(columns)]
        for row in result["classes"]
    ]
    return columns, rows


def verdict(result: dict[str, Any]) -> list[str]:
    accuracy, count = per_cent(result, "overall_accuracy"), f"{result['count']:,}"
    if result["design"]:
        lines = [
            f"Overall accuracy is {accuracy} (95% interval), weighted by area, from a {result['design']} "
            f"random sample of {count} points."
        ]
    else:
        lines = [
            f"The map agrees with {accuracy} of the {count} reference {result['unit']}.",
            f"There are no estimates of its accuracy or areas as a whole. {result['why_no_estimates']}",
        ]
    judged = [row for row in result["classes"] if row["users_accuracy"] is not None]
    notable = [row for row in judged if row["mapped_share"] >= NOTABLE_SHARE and row["users_accuracy"] < 1]
    if weakest := min(notable, key=lambda row: row["users_accuracy"], default=None):
        right = per_cent(weakest, "users_accuracy")
        lines.append(
            f"The least reliable class is {weakest['name']}: {right} of the ground mapped so is right."
        )
    if left_out := result["left_out"]:
        reasons = ", ".join(f"{number:,} {why}" for why, number in left_out.items())
        lines.append(f"{result['unit'].capitalize()} not counted: {reasons}.")
    if result["matched"]:
        pairs = ", ".join(f"{label} as {name}" for label, name in result["matched"].items())
        lines.append(f"Reference labels were matched with map classes: {pairs}.")
    return lines + result["notes"]
