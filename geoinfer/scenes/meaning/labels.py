"""What a band's label says when it does not name a band of imagery."""

import re

from geoinfer.scenes.reading import MaskKind

_MASKS: dict[MaskKind, str] = {
    "SCL": "scl|scene.?classification",
    "QA60": "qa60",
    "alpha": "alpha|data.?mask",
}
_OTHERS = (
    r"b?qa\d*|qai|msk|fmask|mask|clm|clp|cld(prb)?|snw(prb)?|clouds?|probability|aot|wvp|tci|pvi|visual|"
    r"preview|thumbnail|udm2?|nd[vwbsm]i|mndwi|evi|savi|nbr"
)


def mask_kind(label: str) -> MaskKind | None:
    return next((kind for kind, pattern in _MASKS.items() if _has_word(pattern, label)), None)


def is_auxiliary(label: str) -> bool:
    """Masks, quality bands, indices and pictures that travel with the bands."""
    return _has_word("|".join([*_MASKS.values(), _OTHERS]), label)


def _has_word(pattern: str, label: str) -> bool:
    return bool(re.search(f"(?<![a-z0-9])({pattern})(?![a-z0-9])", label, re.IGNORECASE))
