"""From what the user names to a Scene."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from geoinfer.errors import SceneError
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.decide import decide
from geoinfer.scenes.meaning.sample import pool, take_sample
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.readers.forms import deliver
from geoinfer.scenes.reading import Reading
from geoinfer.scenes.scene import Scene

if TYPE_CHECKING:
    import pystac
    import xarray

Source: TypeAlias = "str | os.PathLike[str] | xarray.DataArray | pystac.Item"

_DEFAULTS = ReadOptions()
_SAMPLED_CHIPS = 64
_PIXELS_PER_CHIP = 500


def open_scene(source: Source, options: ReadOptions = _DEFAULTS) -> Scene:
    """Open a file, folder, URL, DataArray or STAC item, and decide how to read it."""
    delivery = deliver(source, options)
    return Scene(delivery, decide(delivery, take_sample(delivery), options), options)


def open_chips(paths: Iterable[str | Path], options: ReadOptions = _DEFAULTS) -> Iterator[Scene]:
    """Open many small files in turn. One chip shows too little, so all are judged together."""
    paths = list(paths)
    spacing = max(1, math.ceil(len(paths) / _SAMPLED_CHIPS))
    sampled = {index: deliver(paths[index], options) for index in range(0, len(paths), spacing)}
    readings: dict[Hashable, Reading] = {}
    for index, path in enumerate(paths):
        chip = sampled.get(index) or deliver(path, options)
        layout = _layout(chip)
        if layout not in readings:
            alike = [chip, *(other for other in sampled.values() if _layout(other) == layout)]
            readings[layout] = decide(
                chip, pool([take_sample(one, _PIXELS_PER_CHIP) for one in alike]), options
            )
            _check_alike(chip, readings[layout], sampled[0], readings[_layout(sampled[0])])
        yield Scene(chip, readings[layout], options)


def _layout(chip: Delivery) -> Hashable:
    return tuple(
        (layer.label, layer.colour, layer.store.dtype, layer.scale, layer.offset) for layer in chip.layers
    )


def _check_alike(chip: Delivery, reading: Reading, first_chip: Delivery, first: Reading) -> None:
    names, first_names = ({band.name for band in each.bands} - {"nir"} for each in (reading, first))
    if names != first_names:
        raise SceneError(
            f"{chip.source} ({reading.sensor}, {len(reading.bands)} bands) does not have the bands of "
            f"{first_chip.source} ({first.sensor}, {len(first.bands)} bands). Use one kind of chip."
        )
