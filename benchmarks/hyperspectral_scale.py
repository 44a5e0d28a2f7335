"""Memory and speed on large cubes. Their spectra are borrowed from Indian Pines, so accuracy means nothing.

python benchmarks/hyperspectral_scale.py train WHU_Hi_HongHu_gt.mat [--epochs N]
python benchmarks/hyperspectral_scale.py map [--height PX] [--width PX]

The cubes are built once in build/benchmarks/. The one to map takes 6.7 GB.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
from measure import GEOINFER, run_command
from scipy.io import loadmat
from virginia import DATA

ROOT = Path(__file__).resolve().parents[1]
PINES, PINES_LABELS = (ROOT / "sample_scenes" / f"indian_pines{end}.tif" for end in ("", "_labels"))
PAPER_SUPERPIXEL = 1000


def envi_cube(name: str, shape: tuple[int, int, int], lines: Iterable[np.ndarray]) -> Path:
    """From the B,W lines of a B,H,W cube."""
    header = DATA / f"{name}.hdr"
    if not header.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        with header.with_suffix(".bil").open("wb") as binary:
            binary.writelines(line.astype("<u2", order="C").data for line in lines)
        sizes = "bands = {}\nlines = {}\nsamples = {}\n".format(*shape)
        header.write_text(f"ENVI\n{sizes}data type = 12\ninterleave = bil\nbyte order = 0\n")
    return header


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as raster:
        return raster.read()


def train_command(cube: Path, labels: Path, run: Path, recipe: str, *changes: str) -> list:
    options = [part for change in ("protocol.runs=1", *changes) for part in ("--set", change)]
    return [
        GEOINFER,
        "train",
        "hyperspectral",
        cube,
        "--labels",
        labels,
        "-o",
        run,
        "--recipe",
        recipe,
        *options,
        "-q",
    ]


def measure_training(labels: Path, epochs: int, folder: Path) -> None:
    [truth] = (value for key, value in loadmat(labels).items() if not key.startswith("__"))
    pines, classes, rng = read(PINES), read(PINES_LABELS)[0], np.random.default_rng(0)
    pools = [np.flatnonzero(classes == code % 17) for code in range(truth.max() + 1)]
    spectra = pines.reshape(200, -1)[np.linspace(0, 199, 270).astype(int)]
    picks = np.empty(truth.shape, int)
    for code, pool in enumerate(pools):
        picks[truth == code] = rng.choice(pool, np.count_nonzero(truth == code))
    lines = (
        spectra[:, row] + 40 * (codes // 17) + rng.integers(0, 20, (270, len(row)))
        for row, codes in zip(picks, truth, strict=True)
    )
    cube = envi_cube("honghu_sized", (270, *truth.shape), lines)
    changes = f"loop.epochs={epochs}", "contrast.warmup_epochs=0"
    cost = run_command(*train_command(cube, labels, folder, "whu-hi", *changes))
    history = json.loads((folder / "history.json").read_text())[1:]
    ours = np.median([[entry["seconds"], entry["cpu_seconds"]] for entry in history], axis=0)
    print(
        f"- {truth.shape[0]} x {truth.shape[1]} x 270, {epochs} epochs: {cost.peak_mb:.0f} MB (target 4,000)"
    )
    dense = dense_epoch(cube, labels)
    for clock, own, other in zip(("wall", "CPU"), ours, dense, strict=True):
        print(
            f"- An epoch, {clock} time: {own:.2f} s, dense form {other:.2f} s, "
            f"{other / own:.1f} times (target 3)"
        )


def dense_epoch(path: Path, labels: Path) -> np.ndarray:
    """Wall and CPU seconds of one full-batch step of the same network, as the paper trains it: in float32."""
    import torch

    from geoinfer.labels import read_labels
    from geoinfer.scenes import open_scene
    from geoinfer_training.hyperspectral.cube import LabelledCube
    from geoinfer_training.hyperspectral.network import Network
    from geoinfer_training.hyperspectral.settings import HyperspectralSettings
    from geoinfer_training.hyperspectral.splits import split_labels
    from geoinfer_training.hyperspectral.trial import graph_card
    from geoinfer_training.recipe import load_recipe

    sys.path.append(str(ROOT / "tests"))
    import dense_racb

    whole = "graph.block=1024", f"graph.superpixel_sizes=[{PAPER_SUPERPIXEL}]"
    settings, scene = load_recipe("whu-hi", whole).parse(HyperspectralSettings), open_scene(path)
    cube = LabelledCube.read(scene, read_labels(labels, scene.grid), settings)
    chosen = split_labels(cube.classes, cube.places, settings.protocol, 0, 0).train
    block = cube.block(0, graph_card(cube, chosen, settings))
    q = dense_racb.association(torch.from_numpy(block.graph.segments[0]))
    graphs = [torch.from_numpy(graph.toarray()) for graph in (block.graph.spectral, block.graph.spatial)]
    network = Network(settings, torch.tensor(cube.noise).float(), int(cube.classes.max()) + 1)
    optimiser = torch.optim.Adam(network.parameters())
    y, places = torch.from_numpy(cube.classes[chosen]).long(), cube.places[chosen] @ [scene.grid.width, 1]
    times = []
    for _ in range(2):
        started = np.array([time.perf_counter(), time.process_time()])
        features = dense_racb.branches(network, settings, torch.from_numpy(block.components), q, *graphs)
        f_c, f_g = (everywhere[places] for everywhere in features)
        loss = torch.nn.functional.cross_entropy(dense_racb.fused(network, settings, f_c, f_g), y)
        loss += 0.1 * dense_racb.contrast(network.embed(f_c), network.embed(f_g), y, 0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        times.append([time.perf_counter(), time.process_time()] - started)
    return np.min(times, axis=0)


def pines_cube(height: int, width: int) -> Path:
    pines = read(PINES)
    rows, columns = (np.pad(np.arange(145), (0, length), "symmetric")[:length] for length in (height, width))
    lines = (pines[:, row].take(columns, axis=1) for row in rows)
    return envi_cube(f"pines_{height}x{width}", (200, height, width), lines)


def measure_mapping(height: int, width: int, folder: Path) -> None:
    cube = pines_cube(height, width)
    run_command(*train_command(PINES, PINES_LABELS, folder, "hyperspectral-random", "loop.epochs=5"))
    options = "--model", folder / "model.onnx", "-o", folder / "map.tif", "--workers", "2", "-q"
    cost = run_command(GEOINFER, "classify", cube, *options)
    print(
        f"- {height} x {width} x 200 on two workers: {cost.peak_mb:.0f} MB (target 1,500), "
        f"{cost.seconds:.0f} s, {cost.cpu_seconds:.0f} s of CPU time"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    training, mapping = parts.add_parser("train"), parts.add_parser("map")
    training.add_argument("labels", type=Path)
    training.add_argument("--epochs", type=int, default=4)
    mapping.add_argument("--height", type=int, default=4096)
    mapping.add_argument("--width", type=int, default=4096)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.part == "train":
            measure_training(arguments.labels, arguments.epochs, Path(scratch))
        else:
            measure_mapping(arguments.height, arguments.width, Path(scratch))
