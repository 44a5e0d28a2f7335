"""What a band's label says when it does not name a band of imagery."""

import re

from geoinfer.scenes.reading import MaskKind

_MASKS: dict[MaskKind, str] = {
    "SCL": "scl|scene.?classification",
    "QA60": "qa60",
    "alpha": "alpha|data.?mask",
}
_COMPANIONS = r"tci|pvi|visual|preview|thumbnail|quicklook|(true|false).?colou?r|msk|udm2?"
_OTHERS = (
    r"b?qa\d*|qai|fmask|mask|clm|clp|cld(prb)?|snw(prb)?|clouds?|probability|aot|wvp|"
    r"nd[vwbsm]i|mndwi|evi|savi|nbr"
)


def mask_kind(label: str) -> MaskKind | None:
    return next((kind for kind, pattern in _MASKS.items() if _has_word(pattern, label)), None)


def is_auxiliary(label: str) -> bool:
    """Masks, quality bands, indices and pictures that travel with the bands."""
    return _has_word("|".join([*_MASKS.values(), _COMPANIONS, _OTHERS]), label)


def is_companion(label: str) -> bool:
    """Those pictures and masks that, like a scene, may have several bands."""
    return _has_word(_COMPANIONS, label)


def _has_word(pattern: str, label: str) -> bool:
    return bool(re.search(f"(?<![a-z0-9])({pattern})(?![a-z0-9])", label, re.IGNORECASE))
