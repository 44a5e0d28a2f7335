"""A whole Sentinel-2 tile: `geoinfer classify` against only reading the model's bands.

python benchmarks/full_tile.py [--repeats N] [--skip-large]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from measure import GEOINFER, Cost, read_seconds, run_command, warm
from virginia import BANDS, TILE_SIZE, mirrored_tile

from geoinfer.models.model import load_model

PYTHON_API = (
    "import sys, geoinfer; geoinfer.write_map(geoinfer.classify(sys.argv[1]), sys.argv[2], overwrite=True)"
)
LARGER = {"four times": 4, "ten times": 10}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--skip-large", action="store_true", help="leave out the larger scenes")
    arguments = parser.parse_args()
    tile = mirrored_tile()
    indexes = [BANDS.index(band) + 1 for band in load_model("sentinel2").card.bands]

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "map.tif")
        classify = (GEOINFER, "classify", "--overwrite", "-o", output)
        commands = {
            "`classify`": (*classify, tile),
            "`classify --confidence`": (*classify, tile, "--confidence"),
            "Python: `classify`, `write_map`": (sys.executable, "-c", PYTHON_API, tile, output),
        }
        warm(tile)
        reads, costs = [], {name: [] for name in commands}
        for _ in range(arguments.repeats):
            reads.append(read_seconds(tile, indexes))
            for name, command in commands.items():
                costs[name].append(run_command(*command))
        print(
            "| Work | Read (s) | Whole run (s) | Ratio | Peak memory (MB) |\n| --- | --- | --- | --- | --- |"
        )
        for name, runs in costs.items():
            print_row(name, statistics.median(reads), Cost(*map(statistics.median, zip(*runs, strict=True))))
        for name, times in {} if arguments.skip_large else LARGER.items():
            side = round(TILE_SIZE * times**0.5)
            warm(large := mirrored_tile(side, side))
            print_row(
                f"`classify`, {name} the area", read_seconds(large, indexes), run_command(*classify, large)
            )


def print_row(name: str, read: float, cost: Cost) -> None:
    print(
        f"| {name} | {read:.1f} | {cost.seconds:.1f} | {cost.seconds / read:.2f} | {cost.peak_mb:.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    main()
