"""Runs one peer for peers.py, in a process of its own, and prints its times as JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

BATCH = 64


def torchgeo(scene: str, weights: str, window: str, stride: str, mean: str, std: str) -> tuple[str, Callable]:
    import torch
    from torchgeo.datasets import RasterDataset, stack_samples
    from torchgeo.samplers import GridGeoSampler

    network = torch.load(weights, weights_only=False)  # peers.py has just written it

    @torch.inference_mode()
    def run() -> None:
        dataset = RasterDataset(scene)
        sampler = GridGeoSampler(dataset, int(window), int(stride))
        for batch in torch.utils.data.DataLoader(dataset, BATCH, sampler=sampler, collate_fn=stack_samples):
            network((batch["image"] / 10_000 - float(mean)) / float(std)).argmax(1)

    return "TorchGeo, ResNet-50", run


def geo_inference(scene: str, weights: str, classes: str, *bands: str) -> tuple[str, Callable]:
    from dask.system import cpu_count
    from geo_inference.geo_inference import GeoInference

    peer = GeoInference(weights, str(Path(weights).parent), device="cpu", num_classes=int(classes))
    # By default it leaves one core idle.
    return "geo-inference, U-Net", lambda: peer(scene, list(bands), workers=cpu_count())


def main() -> None:
    marks = [(time.perf_counter(), time.process_time())]
    name, run = {"torchgeo": torchgeo, "geo-inference": geo_inference}[sys.argv[1]](*sys.argv[2:])
    marks.append((time.perf_counter(), time.process_time()))
    run()
    marks.append((time.perf_counter(), time.process_time()))
    result = {"name": name}
    for clock, (first, ready, last) in zip(("seconds", "cpu_seconds"), zip(*marks, strict=True), strict=True):
        result |= {f"start_{clock}": ready - first, clock: last - ready}
    print("\n" + json.dumps(result))


if __name__ == "__main__":
    main()
