"""Which bands a corruption hits, for each kind of scene."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from geoinfer.errors import GeoinferError
from geoinfer.quality.corruptions import BAND_GROUPS, TARGETS, BandGroups, target_channels
from geoinfer.scenes import Band, Scene

COLOURS = ("red", "green", "blue")
# In nanometres. They part Sentinel-2's 10 and 20 m bands as its own groups do.
WAVELENGTH_GROUPS = {"vis": (0, 690), "red_edge": (690, 790), "nir": (790, 1300), "swir": (1300, 3000)}
THIRDS = ("first_third", "middle_third", "last_third")
MOST_NAMES = 13

_RANGE = re.compile(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)(?:nm)?")


@dataclass(frozen=True)
class Targets:
    """`bands` are those that can be hit. `usual` are the targets of a robustness test."""

    source: str
    bands: tuple[Band, ...]
    groups: BandGroups
    usual: tuple[str, ...]

    @classmethod
    def of(cls, scene: Scene, among: Collection[str] | None = None) -> Targets:
        """Bands go by wavelength, so that the order in the file does not change what is drawn."""
        ordered = sorted(scene.bands, key=lambda band: band.wavelength or 0)
        names = [band.name for band in ordered]
        groups: BandGroups
        usual: tuple[str, ...] = TARGETS
        if scene.sensor == "sentinel2":
            groups = BAND_GROUPS
        elif scene.sensor == "rgb":
            ordered.sort(key=lambda band: band.name)
            groups, usual = {"vis": COLOURS, "rgb": COLOURS}, (*COLOURS, "rgb", "nir")
        elif all(band.wavelength for band in ordered):
            groups = {group: _between(ordered, *ends) for group, ends in WAVELENGTH_GROUPS.items()}
        else:
            cuts = [round(len(names) * third / 3) for third in range(4)]
            groups = {group: names[cuts[index] : cuts[index + 1]] for index, group in enumerate(THIRDS)}
            usual = (*THIRDS, "all")
        live = [band for band in ordered if band.name not in scene.absent]
        bands = tuple(band for band in live if among is None or band.name in among)
        return cls(scene.source, bands, {**groups, "all": names}, usual)

    @property
    def standard(self) -> dict[str, tuple[str, ...]]:
        """The usual targets that have bands, without repeats; all bands if none has any."""
        found: dict[tuple[str, ...], str] = {}
        for target in self.usual:
            found.setdefault(self._members(target), target)
        return {target: bands for bands, target in found.items() if bands} or {"all": self._members("all")}

    @property
    def default(self) -> str:
        return "nir+swir" if "swir" in self.groups and self._members("nir+swir") else "all"

    def resolve(self, target: str) -> tuple[str, ...]:
        """The bands of a group, a band, a range of wavelengths, or several of these joined by +."""
        parts = [part.strip() for part in re.split("[+,]", target)]
        for part in parts:
            if not self._members(part) and not (len(parts) > 1 and part.casefold() in self.groups):
                groups = [group for group in (*self.groups, "non_rgb") if self._members(group)]
                raise GeoinferError(
                    f"--target {part} matches no band in use in {self.source}. Give one of "
                    f"{', '.join(groups)}, a band such as {self.bands[-1].name}"
                    f"{', or nanometres such as 850-900' if self.bands[-1].wavelength else ''}."
                )
        if not (members := self._members("+".join(parts))):
            raise GeoinferError(f"--target {target} matches no band in use in {self.source}. Try all.")
        return members

    def _members(self, target: str) -> tuple[str, ...]:
        names = [band.name for band in self.bands]
        found: set[str] = set()
        for part in target.casefold().split("+"):
            if part in self.groups or (part == "non_rgb" and "vis" in self.groups):
                found.update(names[channel] for channel in target_channels(part, names, self.groups))
            elif ends := _RANGE.fullmatch(part):
                found.update(_between(self.bands, float(ends[1]), float(ends[2])))
            else:
                found.update(name for name in names if name.casefold() == part)
        return tuple(name for name in names if name in found)


def band_list(bands: Sequence[str]) -> str:
    return " ".join(bands) if len(bands) <= MOST_NAMES else f"{len(bands)} bands, {bands[0]} to {bands[-1]}"


def _between(bands: Collection[Band], shortest: float, longest: float) -> list[str]:
    return [band.name for band in bands if band.wavelength and shortest <= band.wavelength < longest]
