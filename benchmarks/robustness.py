"""What `geoinfer robustness` costs on a whole tile, and what dead bands do to the map of Virginia.

python benchmarks/robustness.py [--only speed|dead-bands] [--model NAME|FILE]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measure import GEOINFER, run_command, warm
from virginia import mirrored_tile, virginia_folder

from geoinfer.maps.reader import open_map

DEAD_BANDS = [("B08",), ("B8A",), ("B11", "B12")]
WATER = 1
GROUPS = {
    WATER: ("River", "SeaLake"),
    2: ("Forest",),
    3: ("AnnualCrop", "HerbaceousVegetation", "Pasture", "PermanentCrop"),
    4: ("Highway", "Industrial", "Residential"),
    5: ("Other",),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "dead-bands"])
    parser.add_argument("--model", default="sentinel2")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "dead-bands":
            print_speed(Path(folder), arguments.model)
        if arguments.only != "speed":
            print_dead_bands(Path(folder), arguments.model)


def print_speed(folder: Path, model: str) -> None:
    tile = mirrored_tile()
    warm(tile)
    costs = {
        command: run_command(GEOINFER, command, tile, "--model", model, "-o", folder / output)
        for command, output in (("classify", "map.tif"), ("robustness", "report.html"))
    }
    print("| Command | Time (s) | Ratio | CPU time (s) | Peak memory (MB) |\n| --- | --- | --- | --- | --- |")
    for command, cost in costs.items():
        ratio = cost.seconds / costs["classify"].seconds
        figures = f"{cost.seconds:.1f} | {ratio:.2f} | {cost.cpu_seconds:.1f} | {cost.peak_mb:.0f}"
        print(f"| `{command}` | {figures} |")
    print()


def print_dead_bands(folder: Path, model: str) -> None:
    clean = broad_map(folder, model, dead=())
    land = clean > WATER
    print("| Dead bands | Land pixels in the same broad group |\n| --- | --- |")
    for dead in DEAD_BANDS:
        print(f"| {' and '.join(dead)} | {(broad_map(folder, model, dead) == clean)[land].mean():.1%} |")


def broad_map(folder: Path, model: str, dead: tuple[str, ...]) -> np.ndarray:
    """The group of each pixel, or 0, when the files of the `dead` bands are missing."""
    scene = folder / "-".join(("virginia", *dead))
    scene.mkdir()
    for file in virginia_folder().resolve().glob("*.jp2"):
        if not file.stem.endswith(dead):
            (scene / file.name).symlink_to(file)
    run_command(GEOINFER, "classify", scene, "--model", model, "-o", scene.with_suffix(".tif"))
    stored, group_of = open_map(scene.with_suffix(".tif")), np.zeros(256, np.uint8)
    for entry in stored.header.legend:
        [group_of[entry.code]] = (group for group, names in GROUPS.items() if entry.name in names)
    with stored.reader() as read:
        return group_of[read(stored.header.grid.box)]


if __name__ == "__main__":
    main()
