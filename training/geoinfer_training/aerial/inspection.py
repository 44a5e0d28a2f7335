"""What the encoder has learnt, for a run's report: a t-SNE plot and Grad-CAM pictures (section 4.4)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from sklearn.manifold import TSNE
from torch.nn import functional

from geoinfer.models.card import MapClass
from geoinfer.quality.report import Gallery, Picture, Section
from geoinfer_training.aerial.classifier import Classifier
from geoinfer_training.aerial.data import Samples
from geoinfer_training.aerial.pictures import resize, to_bytes, to_tensor

MAX_POINTS = 1000
MAX_MISTAKES = 6
PICTURE_SIDE = 192
_BATCH = 32


def inspection_sections(network: Classifier, samples: Samples, classes: Sequence[MapClass]) -> list[Section]:
    """Grad-CAM shows one window of each class, then some that the model gets wrong."""
    chosen = np.random.default_rng(0).permutation(len(samples))[:MAX_POINTS]
    windows, labels = samples.windows(chosen), samples.chips.labels[chosen]
    with torch.no_grad():
        parts = torch.from_numpy(windows).split(_BATCH)
        maps = torch.cat([network.encoder(to_tensor(part)).maps[-1] for part in parts])
        answers = network.score(maps).argmax(dim=1).numpy()
    firsts = np.unique(labels, return_index=True)[1]
    shown = np.concatenate([firsts, np.setdiff1d(np.flatnonzero(answers != labels), firsts)[:MAX_MISTAKES]])
    pictures = [
        Picture(
            _overlay(windows[index], heat), _caption(classes[labels[index]], classes[answers[index]]), True
        )
        for index, heat in zip(shown, grad_cam(network, maps[shown], PICTURE_SIDE), strict=True)
    ]
    sections = [
        Section("Grad-CAM", ["Bright ground speaks for the model's answer.", Gallery(pictures, columns=6)])
    ]
    if len(chosen) > 2:
        plot = _tsne_plot(maps.mean(dim=(2, 3)).numpy(), [classes[label].colour for label in labels])
        legend = [(classes[label].name, classes[label].colour) for label in np.unique(labels)]
        text = "Each point is a window, coloured by its label. Near points have like features."
        sections.insert(0, Section("t-SNE", [text, Gallery([Picture(plot)], legend, columns=1)]))
    return sections


def grad_cam(network: Classifier, maps: torch.Tensor, side: int) -> np.ndarray:
    """N,side,side evidence for the highest-scoring class, from 0 to 1, given the last feature maps."""
    maps = maps.detach().requires_grad_()
    (gradients,) = torch.autograd.grad(network.score(maps).amax(dim=1).sum(), maps)
    heat = (gradients.mean(dim=(2, 3), keepdim=True) * maps.detach()).sum(dim=1, keepdim=True).relu()
    heat = functional.interpolate(heat, (side, side), mode="bilinear")[:, 0]
    return (heat / heat.amax(dim=(1, 2), keepdim=True).clamp(min=1e-12)).numpy()


def _caption(label: MapClass, answer: MapClass) -> str:
    return label.name if label == answer else f"{label.name}, taken for {answer.name}"


def _overlay(window: np.ndarray, heat: np.ndarray) -> Image.Image:
    colours = colormaps["inferno"](heat, bytes=True)[..., :3]
    return Image.fromarray(to_bytes(0.6 * resize(window, len(heat)) + 0.4 * colours))


def _tsne_plot(features: np.ndarray, colours: list[str]) -> Image.Image:
    perplexity = min(30.0, len(features) / 3)
    points = TSNE(perplexity=perplexity, max_iter=500, metric="cosine", random_state=0).fit_transform(
        features
    )
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.scatter(points[:, 0], points[:, 1], c=colours, s=36, edgecolors="#404040", linewidths=0.4)
    axes.set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
