"""Whether reference points are a probability sample and, if so, what each stands for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from geoinfer.quality.accuracy.census import Census, Stratum
from geoinfer.quality.accuracy.points import Points
from geoinfer.quality.accuracy.sampling import FEWEST_POINTS
from geoinfer.quality.estimation import StratifiedSample

DESIGNS = ("stratified", "simple")
MOST_UNCOVERED = 0.01  # of the map: strata without enough points may be left out up to this


class NoEstimate(Exception):
    """The reference does not allow estimates for the whole map. The text says why."""


@dataclass(frozen=True)
class Design:
    """`used` marks the points in `sample`. Its weights are hectares, or pixels off the Earth."""

    name: str
    used: np.ndarray
    sample: StratifiedSample
    in_hectares: bool
    notes: list[str]


def find_design(
    points: Points, labelled: np.ndarray, census: Census, declared: str | None, names: Mapping[int, str]
) -> Design:
    """A stamped sample speaks for itself; for other points the user must declare the design."""
    if any(points.stamps):
        strata, notes = points.stamps, _check_stamps(points, census)
        name = "stratified"
    elif declared is None:
        raise NoEstimate(
            "Nothing shows that these points were drawn at random. If they were, say how with --design "
            "stratified (by this map's classes) or --design simple; otherwise draw some with geoinfer sample."
        )
    else:
        total = census.strata[0].of
        whole = Stratum(0, total, total, sum(stratum.hectares for stratum in census.strata))
        by_code = {stratum.code: stratum if declared == "stratified" else whole for stratum in census.strata}
        name, strata, notes = declared, [by_code.get(code) for code in points.codes.tolist()], []

    counts = Counter(stratum for stratum, known in zip(strata, labelled, strict=True) if stratum and known)
    covered = [stratum for stratum, count in counts.items() if count >= min(FEWEST_POINTS, stratum.pixels)]
    uncovered = 1 - sum(stratum.pixels for stratum in covered) / covered[0].of if covered else 1
    if uncovered:
        codes = {stratum.code for stratum in covered}
        thin = [names[stratum.code] for stratum in census.strata if stratum.code not in codes]
        which = f" ({', '.join(thin)})" if thin and _is_own_map(strata, census) else ""
        gap = f"{uncovered:.2%} of the map is in strata with under {FEWEST_POINTS} labelled points{which}"
        if uncovered > MOST_UNCOVERED:
            raise NoEstimate(f"{gap}. Label more points there.")
        notes.append(f"{gap}, and is left out of the estimates.")

    index_of: dict[Stratum | None, int] = {stratum: index for index, stratum in enumerate(covered)}
    used = labelled & np.array([stratum in index_of for stratum in strata])
    indices = np.array([index_of.get(stratum, 0) for stratum in strata])[used]
    in_hectares = any(stratum.hectares for stratum in covered)
    totals = np.array([stratum.hectares if in_hectares else stratum.pixels for stratum in covered])
    sizes = points.sizes[used]
    weights = sizes * (totals / np.bincount(indices, sizes))[indices]
    # Like Olofsson et al., no finite population correction, unless every pixel of a stratum is known.
    unsampled = np.array([float(counts[stratum] != stratum.pixels) for stratum in covered])
    return Design(name, used, StratifiedSample(indices, weights, unsampled), in_hectares, notes)


def _is_own_map(strata: list[Stratum | None], census: Census) -> bool:
    sizes = {(stratum.code, stratum.pixels, stratum.of) for stratum in census.strata}
    return all((stratum.code, stratum.pixels, stratum.of) in sizes for stratum in strata if stratum)


def _check_stamps(points: Points, census: Census) -> list[str]:
    strata = {stratum for stratum in points.stamps if stratum}
    if len({stratum.code for stratum in strata}) < len(strata) or len({stratum.of for stratum in strata}) > 1:
        raise NoEstimate("The points come from samples of different maps. Assess each sample by itself.")
    drawn = np.array([stratum is not None for stratum in points.stamps])
    notes = []
    if added := np.count_nonzero(~drawn):
        notes.append(f"Points added to the sample by hand are left out of the estimates: {added}.")
    if not _is_own_map(points.stamps, census):
        return [
            *notes,
            "The sample was drawn from another map: estimates hold for the ground that both cover.",
        ]
    stamped_codes = [stratum.code for stratum in points.stamps if stratum]
    if moved := np.count_nonzero(points.codes[drawn] != stamped_codes):
        raise NoEstimate(
            f"{moved} of the points no longer lie on the class they were drawn from: they were moved, or "
            "their coordinates were rounded. Restore them from the original sample."
        )
    if repeats := np.count_nonzero(drawn) - len(set(points.pixels[drawn].tolist())):
        raise NoEstimate(f"{repeats} of the points repeat another. Keep one row for each point.")
    return notes
