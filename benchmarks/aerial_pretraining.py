"""ImageNet weights against MTC-Net pre-training, on UC Merced at 10% and at all of the labels.

python benchmarks/aerial_pretraining.py UCMERCED PRETRAINING_RUN

To suit a CPU, stages 1 to 3 are frozen and their features computed once, with no augmentation.
A seed chooses the labelled chips, the head's first weights and the order of the batches.
"""

import argparse
import copy
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from geoinfer.scenes import ReadOptions
from geoinfer_training.aerial.data import Samples, load_data
from geoinfer_training.aerial.encoder import Encoder, EncoderSettings
from geoinfer_training.aerial.pictures import to_tensor
from geoinfer_training.aerial.settings import DataSettings
from geoinfer_training.aerial.weights import starting_encoder
from geoinfer_training.job import Job
from geoinfer_training.loop import LoopSettings, fit, mixed_precision
from geoinfer_training.method import Batch, Epoch, Method
from geoinfer_training.recipe import Recipe
from geoinfer_training.run import open_run

SEEDS = (0, 1, 2)
STEPS = {0.1: 60, 1.0: 230}  # by share of the labels
BATCH = 32
LOOP = LoopSettings(epochs=1, learning_rate=3e-3)


class CachedFeatures(Method):
    def __init__(self, network: nn.Module, features: torch.Tensor, labels: np.ndarray, steps: int) -> None:
        self.network, self.features, self.labels, self.steps_per_epoch = network, features, labels, steps

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        for indices in epoch.shuffled(len(self.labels), BATCH):
            yield {"features": self.features[indices], "labels": self.labels[indices]}

    def losses(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        logits = self.network(batch["features"])
        return {"cross_entropy": nn.functional.cross_entropy(logits, batch["labels"], label_smoothing=0.1)}


@torch.no_grad()
def encode(encoder: Encoder, samples: Samples) -> dict[str, torch.Tensor]:
    """What the trained part takes in: pooled last-stage features, or the maps of stage 3."""
    with mixed_precision(torch.device("cpu")):
        parts = torch.from_numpy(samples.windows(np.arange(len(samples)))).split(BATCH)
        maps = [encoder(to_tensor(part)).maps[1:] for part in parts]
    third, fourth = (torch.cat(stage).float() for stage in zip(*maps, strict=True))
    return {"Linear probe": fourth.mean(dim=(2, 3)), "Last stage fine-tuned": third}


def trained_part(encoder: Encoder, protocol: str, class_count: int) -> nn.Module:
    width = encoder.widths[-1]
    if protocol == "Linear probe":
        return nn.Sequential(nn.BatchNorm1d(width, affine=False), nn.Linear(width, class_count))
    stage = copy.deepcopy(encoder.stages[-1])
    return nn.Sequential(stage, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, class_count))


def labelled_share(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    members = (rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels))
    return np.concatenate([indices[: round(share * len(indices))] for indices in members])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chips")
    parser.add_argument("run")
    arguments = parser.parse_args()
    encoders = {
        "ImageNet": Encoder(EncoderSettings(imagenet=True, attention="none")),
        "MTC-Net": starting_encoder(EncoderSettings(), arguments.run),
    }
    with tempfile.TemporaryDirectory() as folder:
        job = Job(arguments.chips, Path(folder), Recipe("benchmark", {}), ReadOptions(), overwrite=True)
        data = load_data(job, DataSettings())
        labels = data.train.chips.labels
        print("| Start | Training | 10% of the labels | All labels |\n| --- | --- | --- | --- |")
        for start, encoder in encoders.items():
            encoder.eval().to(memory_format=torch.channels_last)
            train, validation = encode(encoder, data.train), encode(encoder, data.validation)
            for protocol, features in train.items():
                accuracies = np.zeros((len(STEPS), len(SEEDS)))
                for row, (share, steps) in enumerate(STEPS.items()):
                    for seed in SEEDS:
                        chosen = labelled_share(labels, share, seed)
                        with open_run(replace(job, seed=seed), LOOP) as run:
                            network = trained_part(encoder, protocol, len(data.classes))
                            fit(CachedFeatures(network, features[chosen], labels[chosen], steps), LOOP, run)
                        answers = network(validation[protocol]).argmax(dim=1).numpy()
                        accuracies[row, seed] = 100 * np.mean(answers == data.validation.chips.labels)
                cells = " | ".join(f"{row.mean():.1f} ± {row.std(ddof=1):.1f}" for row in accuracies)
                print(f"| {start} | {protocol} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
