"""Sentinel-2's bands, and the many ways to spell them."""

import re

# In ESA's order, with central wavelengths in nanometres.
WAVELENGTHS = {
    "B01": 443.0, "B02": 492.0, "B03": 560.0, "B04": 665.0, "B05": 704.0, "B06": 740.0, "B07": 782.0,
    "B08": 833.0, "B8A": 865.0, "B09": 945.0, "B10": 1375.0, "B11": 1612.0, "B12": 2194.0,
}  # fmt: skip
BANDS = tuple(WAVELENGTHS)
COARSE = ("B01", "B09", "B10")
METRES = (
    dict.fromkeys(BANDS, 20) | dict.fromkeys(COARSE, 60) | dict.fromkeys(("B02", "B03", "B04", "B08"), 10)
)
QUANTIFICATION = 10_000
ADDED_OFFSET = 1_000

COMMON_NAMES = {
    "coastal": "B01", "aerosol": "B01", "aerosols": "B01", "coastalaerosol": "B01",
    "blue": "B02", "green": "B03", "red": "B04",
    "rededge1": "B05", "re1": "B05", "rededge071": "B05",
    "rededge2": "B06", "re2": "B06", "rededge075": "B06",
    "rededge3": "B07", "re3": "B07", "rededge078": "B07",
    "nir": "B08", "nir1": "B08", "nearinfrared": "B08", "nirbroad": "B08", "broadnir": "B08",
    "nir08": "B8A", "nir2": "B8A", "nirnarrow": "B8A", "narrownir": "B8A", "rededge4": "B8A", "re4": "B8A",
    "nir09": "B09", "watervapor": "B09", "watervapour": "B09",
    "cirrus": "B10",
    "swir16": "B11", "swir1": "B11",
    "swir22": "B12", "swir2": "B12",
}  # fmt: skip

_NUMBERED = re.compile(r"(?<![a-z0-9])b(?:and)?[ _-]?0?(8a|\d{1,3})(?![a-z0-9])", re.IGNORECASE)


def is_platform(text: str) -> bool:
    return bool(re.search(r"sentinel.?2", text, re.IGNORECASE))


def offset_of_baseline(baseline: float) -> int:
    """What to add to the digital numbers of a product of this processing baseline."""
    return -ADDED_OFFSET if baseline >= 4 else 0


def numbered_name(label: str) -> str | None:
    """B04 from `b4`, `Band 4`, `B04_10m` or `T33TWM_B4_median`. Other sensors use these names too."""
    numbers = _NUMBERED.findall(label)
    return f"B{numbers[-1].upper():0>2}" if numbers else None


def common_name(label: str) -> str | None:
    """The key of COMMON_NAMES that `Red Edge 1`, `red_median` or `scene_swir16` holds."""
    words = re.findall(r"[a-z0-9]+", label.lower())
    for length in (3, 2, 1):
        for start in reversed(range(len(words) - length + 1)):
            name = "".join(words[start : start + length])
            if name in COMMON_NAMES:
                return name
            if name == "rededge":  # unnumbered, and not to be taken for red
                return None
    return None
