"""A user's own networks in `geoinfer classify`, against TorchGeo's sampler and NRCan's geo-inference.

python benchmarks/peers.py [--side PX] [--only windows|segmentation] [--cpu-time]

Needs the bench extra. Both sides get the same weights, scene and cores. The weights are random, but
for a last layer that tells land from water. geoinfer is timed from start to exit, and writes the map
with its preview. A peer is timed without its start-up and with it; TorchGeo blends and writes nothing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import rasterio
import timm
import torch
from measure import GEOINFER, run_command
from torch import nn
from virginia import BANDS, mirrored_tile

from geoinfer_export.command import describe
from geoinfer_export.verb import export

RUNNER = Path(__file__).with_name("peer_runner.py")
CLASSES = ["land", "water"]
RGB = ["B04", "B03", "B02"]
WINDOW, STRIDE = 64, 32
MEAN, STD = 0.1, 0.05


class UNet(nn.Module):
    """Three halvings, from 16 to 128 channels."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_stage, (len(RGB), *widths), widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.merge = nn.ModuleList(_stage(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], len(CLASSES), 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        maps = [self.down[0](image)]
        for stage in self.down[1:]:
            maps.append(stage(nn.functional.max_pool2d(maps[-1], 2)))
        features = maps.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            features = merge(torch.cat([maps.pop(), up(features)], 1))
        return self.head(features)


class FromStored(nn.Module):
    """geo-inference hands its network the stored values."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, stored: torch.Tensor) -> torch.Tensor:
        return self.network((stored.float() / 10_000 - MEAN) / STD).softmax(1)


def _stage(inputs: int, width: int) -> nn.Module:
    def layer(channels: int) -> list[nn.Module]:
        return [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]

    return nn.Sequential(*layer(inputs), *layer(width))


@torch.no_grad()
def land_and_water(scene: Path) -> nn.Module:
    """A ResNet-50 that takes the nearer class mean. A random one is all near ties, which int8 cannot keep."""
    with rasterio.open(scene) as raster:
        pixels = torch.from_numpy(raster.read().astype("float32") / 10_000)
    step = max(WINDOW, pixels.shape[-1] // 10)
    windows = pixels.unfold(1, WINDOW, step).unfold(2, WINDOW, step).flatten(1, 2).transpose(0, 1)
    wet = (windows[:, BANDS.index("B03")] - windows[:, BANDS.index("B11")]).mean((1, 2)) > 0
    network = timm.create_model("resnet50", in_chans=len(BANDS), num_classes=len(CLASSES)).eval()
    features = network.forward_head(network.forward_features((windows - MEAN) / STD), pre_logits=True)
    means = torch.stack([features[~wet].mean(0), features[wet].mean(0)])
    network.fc.weight.copy_(means - means.mean(0))
    network.fc.bias.copy_(-network.fc.weight @ means.mean(0))
    return network


def exported(network: nn.Module, side: int, card: dict, precision: str, scene: Path, folder: Path) -> Path:
    """By way of a plain `torch.onnx.export`, with its fixed batch and size."""
    plain, card_path = folder / f"{card['kind']}.onnx", folder / f"{card['kind']}.json"
    if not plain.exists():
        torch.onnx.export(network, (torch.zeros(1, len(card["bands"]), side, side),), plain, verbose=False)
        shared = {"classes": CLASSES, "pixel_size": 10, "mean": MEAN, "std": STD}
        card_path.write_text(json.dumps(card | shared))
    model = folder / f"{card['kind']}-{precision}.onnx"
    calibrate = scene if precision == "int8" else None
    result = export(plain, model, card=card_path, precision=precision, calibrate=calibrate)
    print(describe(result), file=sys.stderr)
    return model


def compare(peer: list, models: dict[str, Path], scene: Path, targets: dict[str, int], clock: str) -> None:
    """Prints a row for each model. The target is against the peer without its start-up."""
    printed = subprocess.check_output([sys.executable, RUNNER, *map(str, peer)], text=True)
    theirs = json.loads(printed.splitlines()[-1])
    work, whole = theirs[clock], theirs[clock] + theirs[f"start_{clock}"]
    for precision, model in models.items():
        output = model.with_suffix(".tif")
        cost = run_command(
            GEOINFER, "classify", "-q", scene, "--model", model, "--device", "cpu", "-o", output
        )
        ours = getattr(cost, clock)
        cells = [theirs["name"], precision, f"{ours:.1f} s", f"{work:.1f} s", f"{work / ours:.1f}"]
        print("|", " | ".join([*cells, str(targets[precision]), f"{whole / ours:.1f}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--only", choices=["windows", "segmentation"])
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    scene = mirrored_tile(arguments.side, arguments.side)
    clock = "cpu_seconds" if arguments.cpu_time else "seconds"
    torch.manual_seed(0)
    print("| Peer and network | Precision | geoinfer | Peer | Times as fast | Target | With its start-up |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.only != "segmentation":
            network = land_and_water(scene)
            torch.save(network, folder / "resnet.pt")
            card = {"kind": "window", "bands": BANDS, "window": WINDOW, "stride": STRIDE}
            targets = {"fp32": 2, "int8": 6}
            models = {kind: exported(network, WINDOW, card, kind, scene, folder) for kind in targets}
            peer = ["torchgeo", scene, folder / "resnet.pt", WINDOW, STRIDE, MEAN, STD]
            compare(peer, models, scene, targets, clock)
        if arguments.only != "windows":
            network = UNet().eval()
            torch.jit.trace(FromStored(network).eval(), torch.zeros(1, 3, 64, 64)).save(folder / "unet.pt")
            models = {"fp32": exported(network, 256, {"kind": "dense", "bands": RGB}, "fp32", scene, folder)}
            peer = [
                "geo-inference",
                scene,
                folder / "unet.pt",
                len(CLASSES),
                *(1 + BANDS.index(b) for b in RGB),
            ]
            compare(peer, models, scene, {"fp32": 4}, clock)


if __name__ == "__main__":
    main()
