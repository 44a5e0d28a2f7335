"""Settle, once, how a delivery is read."""

import numpy as np

from geoinfer.errors import SceneError
from geoinfer.scenes import masks, sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.naming import Namer, Naming
from geoinfer.scenes.meaning.pixel_size import describe_pixel_size
from geoinfer.scenes.meaning.radiometry import Radiometry
from geoinfer.scenes.meaning.sample import Sample
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.reading import Band, Decision, MaskKind, Reading


def decide(delivery: Delivery, sample: Sample, options: ReadOptions) -> Reading:
    empty = SceneError(
        f"{delivery.source} holds no data: every pixel is empty (0, NaN or the nodata value). "
        "Check that the download or export covers your area."
    )
    if not sample.stored.size:
        raise empty
    namer = Namer(delivery, options, sample)
    naming = namer.decide()
    layers = {name: delivery.layers[position] for position, name in naming.names.items()}
    positions = {name: at for at, name in naming.names.items() if sample.live[at] and not layers[name].is_bad}
    if not positions:
        raise empty
    shown = sample.stored[namer.masks["alpha"]] != 0 if "alpha" in namer.masks else slice(None)
    measured = {name: sample.measured[position, shown] for name, position in positions.items()}
    scales, offsets, radiometry = Radiometry(delivery, options, layers, measured).decide(naming.sensor)
    wavelengths = sentinel2.WAVELENGTHS if naming.sensor == "sentinel2" else {}
    applied, masking = _choose_masks(delivery, namer.masks, sample, options)
    return Reading(
        sensor=naming.sensor,
        bands=tuple(
            Band(name, wavelengths.get(name, layer.wavelength), scales[name], offsets[name])
            for name, layer in layers.items()
        ),
        positions=positions,
        masks=applied,
        decisions=(
            *delivery.decisions,
            *_describe_bands(namer, naming, positions),
            *describe_pixel_size(delivery, options),
            *radiometry,
            _describe_nodata(delivery, naming),
            *masking,
        ),
    )


def _choose_masks(
    delivery: Delivery, found: dict[MaskKind, int], sample: Sample, options: ReadOptions
) -> tuple[dict[MaskKind, int], list[Decision]]:
    applied, decisions = {}, []
    for kind, position in found.items():
        if kind != "alpha" and not options.cloud_mask:
            decisions.append(Decision("mask", f"{kind} is not used", "cloud masking is turned off"))
        elif kind != "QA60" and not (np.nan_to_num(sample.stored[position]) > 0).any():
            decisions.append(Decision("mask", f"{kind} is not used", "it is empty where the bands have data"))
        else:
            applied[kind] = position
            decisions.append(Decision("mask", kind, masks.DESCRIPTIONS[kind]))
    if delivery.internal_mask is not None:
        decisions.append(Decision("mask", "internal", "the file marks its own empty pixels"))
    return applied, decisions or [Decision("mask", "none", "the scene has no SCL, QA60 or alpha band")]


def _describe_bands(namer: Namer, naming: Naming, positions: dict[str, int]) -> list[Decision]:
    names = list(naming.names.values())
    listed = f"{names[0]} to {names[-1]}" if naming.sensor == "hyperspectral" else " ".join(names)
    order = "they are stored in this order"
    decisions = [Decision("sensor", naming.sensor, naming.reason), Decision("bands", listed, order)]
    ignored = [
        f"{label or 'band'} (no. {position + 1})" if len(label) < 2 else label
        for position, label in enumerate(namer.labels)
        if position not in naming.names and position not in namer.masks.values()
    ]
    if ignored:
        decisions.append(Decision("ignored", " ".join(ignored), "they are not among the sensor's bands"))
    if dead := [name for name in names if name not in positions]:
        decisions.append(Decision("absent", " ".join(dead), "they are empty, or marked as bad"))
    return decisions


def _describe_nodata(delivery: Delivery, naming: Naming) -> Decision:
    tagged = delivery.layers[next(iter(naming.names))].nodata
    if tagged is not None:
        return Decision("nodata", f"{tagged:g}", "the metadata says so")
    if naming.sensor == "rgb":
        return Decision("nodata", "black borders", "no value is tagged")
    return Decision(
        "nodata", "NaN, or 0 in every band" if len(naming.names) > 1 else "NaN", "no value is tagged"
    )
