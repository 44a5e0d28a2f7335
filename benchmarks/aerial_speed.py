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

import timm
import torch
from measure import GEOINFER, run_command
from orthophoto import orthophoto
from torchgeo.datasets import RasterDataset, stack_samples
from torchgeo.samplers import GridGeoSampler

from geoinfer.models.card import ModelCard
from geoinfer.models.model import load_model

BATCH = 16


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
    print("\n| Tool | Windows a second | Times as slow |\n| --- | --- | --- |")
    print(f"| geoinfer | {rate:.0f} | 1 |")
    for pixel_size in sorted({arguments.pixel_size, card.pixel_size}):
        peer = peer_rate(path, card, pixel_size, arguments.peer_windows)
        print(
            f"| TorchGeo, ResNet-50, read at {pixel_size:g} m | {peer:.1f} | {rate / peer:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
