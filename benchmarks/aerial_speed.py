"""A large RGB orthophoto: `geoinfer classify` against TorchGeo with a ResNet-50, at the same stride.

python benchmarks/aerial_speed.py [--side PX] [--pixel-size M]

Needs the bench extra. geoinfer is timed from start to exit on the whole scene. TorchGeo is timed on
its first windows, without its start-up, and blends and writes nothing.
"""

import argparse
import math
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import rasterio
import timm
import torch
from measure import GEOINFER, run_command
from PIL import Image
from rasterio.windows import Window
from torchgeo.datasets import RasterDataset, stack_samples
from torchgeo.samplers import GridGeoSampler
from virginia import BLOCK, DATA

from geoinfer.models.card import ModelCard
from geoinfer.models.model import load_model

SAMPLE = Path(__file__).resolve().parents[1] / "sample_scenes" / "aerial.jpg"
BATCH = 16


def orthophoto(side: int, pixel_size: float) -> Path:
    """The sample, mirrored out to a tiled, JPEG-compressed GeoTIFF, as orthophotos often come. Built once."""
    path = DATA / f"orthophoto_{side}_{pixel_size:g}m.tif"
    if path.exists():
        return path
    DATA.mkdir(parents=True, exist_ok=True)
    sample = np.moveaxis(np.asarray(Image.open(SAMPLE)), -1, 0)
    rows, columns = (np.pad(np.arange(have), (0, side), mode="symmetric")[:side] for have in sample.shape[1:])
    strips = sample.take(columns, axis=2)
    place = {"crs": "EPSG:32612", "transform": rasterio.Affine(pixel_size, 0, 5e5, 0, -pixel_size, 5e6)}
    layout = {
        "tiled": True,
        "blockxsize": BLOCK,
        "blockysize": BLOCK,
        "compress": "jpeg",
        "photometric": "ycbcr",
    }
    partial = path.with_suffix(".part")
    with rasterio.open(partial, "w", "GTiff", side, side, 3, dtype="uint8", **place, **layout) as raster:
        for top in range(0, side, BLOCK):
            strip = strips[:, rows[top : top + BLOCK]]
            raster.write(strip, window=Window(0, top, side, strip.shape[1]))
    return partial.rename(path)


@torch.inference_mode()
def peer_rate(path: Path, card: ModelCard, pixel_size: float, windows: int) -> float:
    """Windows a second, each covering the same ground as the model's, read at `pixel_size`."""
    dataset = RasterDataset(path, res=pixel_size)
    size, stride = (round(length * card.pixel_size / pixel_size) for length in (card.window, card.stride))
    sampler = GridGeoSampler(dataset, size, stride)
    batches = iter(torch.utils.data.DataLoader(dataset, BATCH, sampler=sampler, collate_fn=stack_samples))
    network = timm.create_model("resnet50", num_classes=len(card.classes)).eval()
    network(next(batches)["image"] / 255)  # warm-up
    started = time.perf_counter()
    done = sum(len(network(batch["image"] / 255)) for batch in islice(batches, math.ceil(windows / BATCH)))
    return done / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=20_000)
    parser.add_argument("--pixel-size", type=float, default=0.3)
    parser.add_argument("--peer-windows", type=int, default=128)
    arguments = parser.parse_args()
    path, card = orthophoto(arguments.side, arguments.pixel_size), load_model("aerial").card
    model_side = arguments.side * arguments.pixel_size / card.pixel_size
    windows = (math.ceil((model_side - card.window) / card.stride) + 1) ** 2
    with tempfile.TemporaryDirectory() as folder:
        cost = run_command(GEOINFER, "classify", "-q", path, "-o", Path(folder, "map.tif"))
    rate = windows / cost.seconds
    print(
        f"{windows:,} windows in {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, {cost.peak_mb:.0f} MB"
    )
    print(f"| Tool | Windows a second | Times as slow |\n| --- | --- | --- |\n| geoinfer | {rate:.0f} | 1 |")
    for pixel_size in sorted({arguments.pixel_size, card.pixel_size}):
        peer = peer_rate(path, card, pixel_size, arguments.peer_windows)
        print(
            f"| TorchGeo, ResNet-50, read at {pixel_size:g} m | {peer:.1f} | {rate / peer:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
