"""Paired statistics between models over matched conditions (Group-CL-RC, sections 4.5 and 4.6)."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

RESAMPLES = 10_000
DECIMALS = 12  # beyond these, a difference is rounding, not a win


def compare_models(models: Sequence[dict[str, Any]], seed: int) -> list[dict[str, Any]]:
    """Each model less each earlier one, for each family and over all. Holm's correction spans the list."""
    rows = []
    for baseline, model in combinations(models, 2):
        families = np.array([row["corruption"] for row in model["conditions"]])
        before, after = (np.array([row["score"] for row in one["conditions"]]) for one in (baseline, model))
        blocks = {family: families == family for family in model["corruptions"]}
        if len(blocks) > 1:
            blocks["all"] = np.ones(len(families), bool)
        rows += [
            {"model": model["name"], "baseline": baseline["name"], "corruption": family}
            | paired_statistics(after[chosen], before[chosen], seed)
            for family, chosen in blocks.items()
        ]
    for test in ("t", "wilcoxon"):
        for row, corrected in zip(rows, holm([row[f"{test}_p"] for row in rows]), strict=True):
            row[f"{test}_p_holm"] = corrected
    return rows


def paired_statistics(after: np.ndarray, before: np.ndarray, seed: int) -> dict[str, Any]:
    """A figure that the pairs cannot give, such as a t test without any spread, is None."""
    from scipy import stats

    differences = np.round(after - before, DECIMALS)
    resampled = np.random.default_rng(seed).choice(differences, (RESAMPLES, len(differences))).mean(axis=1)
    varies = bool(np.ptp(differences))
    return {
        "pairs": len(differences),
        "mean_difference": float(differences.mean()),
        "interval": np.percentile(resampled, [2.5, 97.5]).tolist() if len(differences) > 1 else None,
        "worst_difference": float(after.min() - before.min()),
        "cohen_dz": float(differences.mean() / differences.std(ddof=1)) if varies else None,
        "t_p": float(stats.ttest_1samp(differences, 0).pvalue) if varies else None,
        "wilcoxon_p": float(stats.wilcoxon(differences).pvalue) if differences.any() else None,
        "wins": int((differences > 0).sum()),
        "ties": int((differences == 0).sum()),
        "losses": int((differences < 0).sum()),
    }


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. Tests that could not be made do not count."""
    ranked = sorted((value, index) for index, value in enumerate(p_values) if value is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (value, index) in enumerate(ranked):
        corrected[index] = highest = min(1.0, max(highest, (len(ranked) - rank) * value))
    return corrected
