"""Each form of delivery: `geoinfer classify` against reading that form plus running the model.

python benchmarks/input_forms.py [FORM...]
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from dask.system import cpu_count
from deliveries import FORMS, delivered
from measure import GEOINFER, run_command, seconds_of, warm
from virginia import BLOCK, mirrored_tile

from geoinfer.grid import Box
from geoinfer.models.model import Model, load_model
from geoinfer.runtimes.choice import open_runtime
from geoinfer.scenes import open_scene


def model_seconds(model: Model, pixels: int) -> float:
    """Run the model alone on all cores over a few tiles, and scale that to the scene."""
    runtime, count = open_runtime(model), 12 * cpu_count()
    box = Box(BLOCK, BLOCK, 2 * BLOCK, 3 * BLOCK)
    batch = open_scene(mirrored_tile()).read(box.grow(model.card.halo), model.card.bands).values[None]
    runtime.run(batch)
    with ThreadPoolExecutor(cpu_count()) as pool:
        seconds = seconds_of(lambda: list(pool.map(runtime.run, [batch] * count)))
    return seconds * pixels / (count * np.prod(box.shape))


def main() -> None:
    model = load_model("sentinel2")
    print("| Form | Side (px) | Read (s) | Model (s) | `classify` (s) | Ratio | Peak memory (MB) |")
    print("| --- " * 7 + "|")
    for form in sys.argv[1:] or FORMS:
        with delivered(form) as (scene, side, read), tempfile.TemporaryDirectory() as folder:
            warm(*open_scene(scene).files)
            reading, running = seconds_of(read), model_seconds(model, side**2)
            cost = run_command(GEOINFER, "classify", scene, "-o", Path(folder, "map.tif"))
        figures = (
            f"{reading:.1f} | {running:.1f} | {cost.seconds:.1f} | {cost.seconds / (reading + running):.2f}"
        )
        print(f"| {FORMS[form][0]} | {side:,} | {figures} | {cost.peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
