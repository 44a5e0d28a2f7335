"""From a model's score under each condition to its retention, by family and at worst."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from geoinfer.quality.degradation.damage import Condition


def summarise_scores(
    conditions: Sequence[Condition], scores: Sequence[float], clean: float
) -> dict[str, Any]:
    """Retention is the share of the clean score that is left. Means leave the clean score out."""
    rows = [
        condition.summary() | {"score": score, "retention": score / clean if clean else 0.0}
        for condition, score in zip(conditions, scores, strict=True)
    ]
    families = dict.fromkeys(condition.family for condition in conditions)
    return {
        "clean_score": clean,
        **_mean_and_worst(rows),
        "corruptions": {
            family: _mean_and_worst([row for row in rows if row["corruption"] == family])
            for family in families
        },
        "conditions": rows,
    }


def _mean_and_worst(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {
        "score": fmean(row["score"] for row in rows),
        "retention": fmean(row["retention"] for row in rows),
        "worst": min(rows, key=lambda row: row["score"]),
    }
