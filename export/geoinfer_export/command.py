"""`geoinfer export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geoinfer.cli.options import overwrite_option, reporting, scene_options

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions


def describe(result: dict[str, Any]) -> str:
    facts = _comparison(result) if "card" in result else {"model": result["model"]}
    return "\n".join(
        f"{subject:<10} {value}" for subject, value in (facts | {"engine": result["engine"]}).items() if value
    )


def _comparison(result: dict[str, Any]) -> dict[str, str | None]:
    card, before, after = result["card"], result["source_accuracy"], result["accuracy"]
    spared = f" but for {result['float_layers']} layer(s) in float" if result["float_layers"] else ""
    reach = f"window {card['window']} px" if card["window"] else f"halo {card['halo']} px"
    blocks = f", in fixed blocks of {card['block']} px" if card["block"] else ""
    samples = f"{result['samples']:,} {'windows' if card['window'] else 'cells'}"
    seen = ", on labels that include those it trained on" if card["kind"] == "graph" else ""
    speed, source_speed = result["pixels_per_second"] / 1e6, result["source_pixels_per_second"] / 1e6
    return {
        "model": f"{result['model']} ({card['kind']}, {result['precision']}{spared})",
        "source": "int8 weights, computed in float32. No export undoes their rounding."
        if result["source_weights"] == "int8"
        else None,
        "tiling": f"{reach}, stride {card['stride']} px{blocks}",
        "agreement": f"{result['agreement']:.2%} of {samples} from {result['compared_on']}",
        "accuracy": "not measured: there are no labels"
        if after is None
        else f"{after:.2%} (source {before:.2%}, {100 * (after - before):+.2f} points){seen}",
        "size": f"{result['bytes'] / 1e6:.2f} MB (float source {result['source_bytes'] / 1e6:.2f} MB)",
        "speed": f"{speed:.3g} Mpx/s on one core (source {source_speed:.3g}, x {speed / source_speed:.2f})",
    }


@click.command("export")
@click.argument("source", metavar="RUN|PLAIN.onnx")
@click.option("-o", "--output", metavar="MODEL.onnx", type=Path, help="The model file to write.")
@click.option("--precision", type=click.Choice(["fp32", "fp16", "int8"]), help="Default: fp32.")
@click.option("--calibrate", metavar="SCENE", help="Set the ranges of int8, and compare, on this scene.")
@click.option("--card", metavar="CARD.json", type=Path, help="The bands and classes of a plain network.")
@click.option("--tensorrt", is_flag=True, help="Build the TensorRT engine now. Without -o, do only that.")
@scene_options
@overwrite_option
@reporting(describe)
def command(
    source: str, output: Path | None, precision: str | None, reading: ReadOptions, **options: Any
) -> dict[str, Any]:
    """Write a run, or your own ONNX network, as one model file that agrees with it.

    A card for a window classifier that takes (reflectance - mean) / std, shaped N,C,H,W:

    \b
      {"kind": "window", "bands": ["B04", "B03", "B02"], "pixel_size": 10,
       "window": 64, "classes": ["land", "water"],
       "mean": [0.1, 0.1, 0.1], "std": [0.05, 0.05, 0.05]}

    For a segmentation network, "kind" is "dense" and "window" is left out.
    """
    from geoinfer_export.verb import build_engine, export

    if output is not None:
        return export(source, output, precision=precision or "fp32", reading=reading, **options)
    if not options["tensorrt"] or precision or options["card"] or options["calibrate"]:
        raise click.UsageError("Name the model file to write with -o.")
    return build_engine(source)
