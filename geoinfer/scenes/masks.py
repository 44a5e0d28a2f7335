"""Bands that mark pixels as cloudy or transparent."""

import numpy as np

from geoinfer.scenes.reading import MaskKind

SCL_CODES = (0, 1, 3, 8, 9, 10)  # nodata, defective, cloud shadow, cloud twice, cirrus
_QA60_BITS = 1 << 10 | 1 << 11  # cloud, cirrus

DESCRIPTIONS: dict[MaskKind, str] = {
    "SCL": f"its codes {', '.join(map(str, SCL_CODES))} mark defects, cloud and shadow",
    "QA60": "its bits 10 and 11 mark cloud and cirrus",
    "alpha": "transparent pixels have no data",
}


def hidden_by(kind: MaskKind, values: np.ndarray) -> np.ndarray:
    if kind == "alpha":
        return values == 0
    # Earth Engine leaves a mask it does not have as NaN, which hides nothing.
    known = (values >= 0) & (values < 2**16 - 1)
    codes = np.where(known, values, 0).astype(np.uint16)
    if kind == "QA60":
        return codes & _QA60_BITS != 0
    return known & (np.uint16(sum(1 << code for code in SCL_CODES)) >> codes & 1 != 0)
