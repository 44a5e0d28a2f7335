"""Every published figure of the `sentinel2` model, measured through the command line.

python benchmarks/map_quality.py DATA [--model NAME|FILE] [--keep FOLDER]

DATA holds the unpacked reference data. With --keep, the maps and their previews stay to be looked at.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import GEOINFER
from virginia import virginia_folder

from geoinfer.models.model import load_model
from geoinfer.quality.metrics import calibration_error
from geoinfer.runtimes.choice import open_runtime

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import land_groups as land

Rows = Iterator[tuple[str, str]]


class Mapper:
    def __init__(self, model: str, folder: Path) -> None:
        self.model, self.folder = model, folder

    def command(self, *arguments: str | Path) -> dict:
        return json.loads(subprocess.check_output([GEOINFER, *arguments, "--json", "-q"]))

    def classes(self, scene: Path, *options: str) -> np.ndarray:
        """None of the scenes brings a cloud mask, so all nodata is the model's own."""
        self.path = self.folder / f"{scene.parent.name}-{scene.stem}.tif"
        options = (*options, "--model", self.model, "--overwrite")
        self.command("classify", scene, "-o", self.path, *options)
        return land.read_band(self.path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="sentinel2")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    print("| Check | Result |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        mapper = Mapper(arguments.model, arguments.keep or Path(scratch))
        for rows in (
            virginia(mapper, arguments.data, Path(scratch)),
            scenes(mapper, arguments.data),
            chips(mapper, arguments.data),
            speed(arguments.model),
        ):
            for check, result in rows:
                print(f"| {check} | {result} |", flush=True)


def virginia(mapper: Mapper, data: Path, scratch: Path) -> Rows:
    cover = land.read_band(data / "pixel_labels/virginia.tif")
    labelled = tuple(slice(size) for size in cover.shape)
    for title, bands in (("all bands", None), ("B02 B03 B04 B08", "2348"), ("B02 B03 B04", "234")):
        scene = virginia_folder()
        if bands:
            scene = scratch / f"virginia{bands}"
            scene.mkdir()
            for band in bands:
                (scene / f"s2_B0{band}.jp2").symlink_to(virginia_folder() / f"s2_B0{band}.jp2")
        classes = mapper.classes(scene, "--confidence")[labelled]
        recalls = land.recalls(classes, cover)
        parts = ", ".join(f"{name} {recall:.2f}" for name, recall in recalls.items())
        yield f"Virginia, {title}: agreement in four groups", f"{np.mean([*recalls.values()]):.3f} ({parts})"
        groups = land.groups(classes)
        yield (
            f"Virginia, {title}: open sea that is water",
            f"{(groups[land.OPEN_SEA] == land.WATER).mean():.2%}",
        )
        if not bands:
            yield "Virginia: beach that is built", f"{(groups[land.beach(cover)] == land.BUILT).mean():.1%}"
            yield "Virginia: nodata", f"{(classes[8:, 8:] == 0).mean():.2%}"
            confidence = land.read_band(mapper.path.with_suffix(".confidence.tif"))[labelled] / 100
            reference = land.cover_groups(cover)
            known = (reference != land.NONE) & (classes > 0)
            error = calibration_error(confidence[known], (groups == reference)[known])
            yield "Virginia: calibration error, taking the right group as right", f"{error:.3f}"


def scenes(mapper: Mapper, data: Path) -> Rows:
    folder = data / "scenes"
    clear = ["slovenia/2015-08-30", "spain/2020-01-28", "spain/2021-07-21", "clouds/clear"]
    clear += [f"levels/{place}_{level}" for place in ("town", "arid", "snow") for level in ("L1C", "L2A")]
    maps = {name: mapper.classes(folder / f"{name}.tif") for name in [*clear, "slovenia/2015-08-20"]}
    forest, grass = land.slovenia_shares(maps[clear[0]], folder / "slovenia")
    yield "Slovenia: forest found", f"{forest:.3f}"
    yield "Slovenia: grassland called Pasture, crop or HerbaceousVegetation", f"{grass:.3f}"
    yield "Slovenia, overcast: nodata", f"{(maps['slovenia/2015-08-20'] == 0).mean():.1%}"
    yield (
        "Most nodata in any of ten clear scenes, snow included",
        f"{max((maps[name] == 0).mean() for name in clear):.2%}",
    )
    same = land.groups(maps["levels/town_L1C"]) == land.groups(maps["levels/town_L2A"])
    yield "Town: L1C and L2A maps agree in four groups", f"{same.mean():.3f}"
    reservoir = land.spain_reservoir(folder / "spain")
    for name in clear[1:3]:
        water = land.groups(maps[name])[reservoir] == land.WATER
        yield f"Spain, {name[6:]}: reservoir that is water", f"{water.mean():.1%}"


def chips(mapper: Mapper, data: Path) -> Rows:
    for name in ("eurosat_ms", "eurosat_rgb"):
        report = mapper.command("evaluate", mapper.model, data / name / "val")
        figures = "{accuracy:.3f} / {macro_f1:.3f} / {calibration_error:.3f}".format_map(report)
        yield f"`{name}/val`, {report['samples']:,} chips: accuracy / macro-F1 / calibration error", figures
    page = mapper.folder / "robustness.html"
    report = mapper.command(
        "robustness", data / "eurosat_ms/val", "--model", mapper.model, "-o", page, "--overwrite"
    )
    for family, figures in report["models"][0]["corruptions"].items():
        yield f"`eurosat_ms/val`: macro-F1 kept under `{family}`", f"{figures['retention']:.4f}"


def speed(name: str, height: int = 512, width: int = 1024, repeats: int = 20) -> Rows:
    model = load_model(name)
    if model.card.kind != "dense":
        return
    runtime, margin = open_runtime(model, "cpu"), 2 * model.card.halo
    tile = np.random.default_rng(0).random(
        (1, len(model.card.bands), height + margin, width + margin), np.float32
    )
    runtime.run(tile)
    started = time.process_time()
    for _ in range(repeats):
        runtime.run(tile)
    rate = repeats * height * width / (time.process_time() - started) / 1e6
    yield "The graph alone: million pixels a second of one core", f"{rate:.0f}"


if __name__ == "__main__":
    main()
