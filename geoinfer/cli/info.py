"""`geoinfer info`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from geoinfer.cli.options import reporting, scene_options
from geoinfer.engine.view import View
from geoinfer.errors import ModelError
from geoinfer.models.choice import choose_model
from geoinfer.models.model import Model, load_model, shipped_models
from geoinfer.scenes import ReadOptions, Scene, open_scene


def model_facts(model: Model) -> dict[str, Any]:
    return {
        "type": "model",
        **model.card.model_dump(mode="json"),
        "sha256": model.sha256,
        "bytes": len(model.content),
    }


def scene_facts(scene: Scene) -> dict[str, Any]:
    try:
        model = choose_model(scene)
        View.of(scene, model)
        default_model, refusal = model.card.name, None
    except ModelError as error:
        default_model, refusal = None, str(error)
    grid = scene.grid
    return {
        "type": "scene",
        "scene": scene.source,
        "sensor": scene.sensor,
        "height": grid.height,
        "width": grid.width,
        "crs": grid.crs and grid.crs.to_string(),
        "transform": list(grid.transform)[:6],
        "pixel_size": scene.pixel_size,
        "bands": [
            {"name": band.name, "wavelength": band.wavelength, "scale": band.scale, "offset": band.offset}
            for band in scene.bands
        ],
        "absent": sorted(scene.absent),
        "decisions": [dataclasses.asdict(decision) for decision in scene.decisions],
        "model": default_model,
        "no_model_because": refusal,
    }


def describe(facts: dict[str, Any]) -> str:
    rows = _describe_model(facts) if facts["type"] == "model" else _describe_scene(facts)
    return "\n".join(f"{subject:<14} {value}" for subject, value in rows if value)


def _describe_model(facts: dict[str, Any]) -> list[tuple[str, str]]:
    reach = f"window {facts['window']} px" if facts["window"] else f"halo {facts['halo']} px"
    return [
        ("model", f"{facts['name']} ({facts['kind']}, {facts['precision']}, {facts['bytes'] / 1e6:.1f} MB)"),
        ("sha256", facts["sha256"]),
        ("bands", " ".join(facts["bands"])),
        ("can do without", " ".join(facts["optional_bands"])),
        ("pixel size", facts["pixel_size"] and f"{facts['pixel_size']:g} m"),
        ("tiling", f"{reach}, stride {facts['stride']} px"),
        ("trained on", facts["trained_on"]),
        *(
            ("class", f"{row['code']:>3} {row['name']}{'' if row['code'] else ' (nodata)'}")
            for row in facts["classes"]
        ),
        *(("score", f"{name}: {score:.4g}") for name, score in facts["scores"].items()),
    ]


def _describe_scene(facts: dict[str, Any]) -> list[tuple[str, str]]:
    size = facts["pixel_size"]
    return [
        ("scene", facts["scene"]),
        (
            "grid",
            f"{facts['width']} x {facts['height']} px"
            + (f" of {size[1]:.3g} x {size[0]:.3g} m" if size else ""),
        ),
        ("crs", facts["crs"] or "none"),
        *(
            (row["subject"], f"{row['value']}\n{'':<16} because {row['reason']}")
            for row in facts["decisions"]
        ),
        ("model", facts["model"] or f"none: {facts['no_model_because']}"),
    ]


@click.command("info")
@click.argument("source", metavar="SCENE|MODEL")
@scene_options
@reporting(describe)
def command(source: str, reading: ReadOptions) -> dict[str, Any]:
    """Show how a scene is read and why, or what a model's card says."""
    is_shipped = source in shipped_models() and not Path(source).exists()
    if is_shipped or source.lower().endswith(".onnx"):
        return model_facts(load_model(source))
    return scene_facts(open_scene(source, reading))
