"""Which model maps a scene, and whether it can."""

import shlex
from pathlib import Path

from geoinfer.errors import ModelError
from geoinfer.models.band_matching import match_bands
from geoinfer.models.model import Model, load_model
from geoinfer.scenes import Scene

DEFAULT_MODELS = {"sentinel2": "sentinel2", "rgb": "aerial"}
# Metres. Training showed the aerial model nothing coarser.
COARSEST_AERIAL = 1.3


def choose_model(scene: Scene, wanted: str | Path | Model | None = None) -> Model:
    """`wanted`, or the default for the scene's sensor; either must find its bands in the scene."""
    quoted = shlex.quote(scene.source)
    if wanted is None and scene.sensor == "hyperspectral":
        raise ModelError(
            f"{scene.source} is a hyperspectral cube, and no shipped model fits it. Train one on a few of "
            "your own labels, then map with it:\n"
            f"  geoinfer train hyperspectral {quoted} --labels LABELS.gpkg --label-field NAME -o RUN\n"
            f"  geoinfer classify {quoted} --model RUN/model.onnx"
        )
    if wanted is None and scene.sensor not in DEFAULT_MODELS:
        kind = f"neither Sentinel-2 nor RGB imagery ({len(scene.bands)} band(s))"
        raise ModelError(
            f"{scene.source} is {kind}, and no shipped model fits it. If it is one after all, name "
            "its bands with --bands. Otherwise train a model on your own labels and pass it as --model:\n"
            f"  geoinfer train multispectral {quoted} --labels LABELS.gpkg --label-field NAME -o RUN"
        )
    if wanted is None and scene.sensor == "rgb" and (size := max(scene.pixel_size or (0,))) > COARSEST_AERIAL:
        raise ModelError(
            f"{scene.source} is RGB imagery with pixels of {size:.3g} m, and no shipped model fits it: "
            f"aerial needs {COARSEST_AERIAL:g} m or finer. If it is Sentinel-2, name its bands with --bands. "
            "Otherwise train a model on your own labels and pass it as --model:\n"
            f"  geoinfer train aerial {quoted} --labels LABELS.gpkg --label-field NAME -o RUN"
        )
    model = load_model(DEFAULT_MODELS[scene.sensor] if wanted is None else wanted)
    lacking = [band for band in missing_bands(scene, model) if band not in model.card.optional_bands]
    if lacking and not model.card.graph:
        raise ModelError(
            f"{scene.source} has no data for {', '.join(lacking)}, which the model {model.source} needs. "
            f"Its bands were read as {', '.join(band.name for band in scene.bands[:20])}: "
            "correct that with --bands, or choose another --model."
        )
    return model


def missing_bands(scene: Scene, model: Model) -> list[str]:
    """The model's bands that the scene lacks, or holds no data for."""
    if model.card.graph:
        matches = match_bands(scene, model, model.card.graph.spectra)
        return [band for band, match in zip(model.card.bands, matches, strict=True) if match is None]
    present = {band.name for band in scene.bands} - set(scene.absent)
    return [band for band in model.card.bands if band not in present]
