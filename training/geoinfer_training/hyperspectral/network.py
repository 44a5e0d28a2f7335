"""The denoiser, the two branches and their fusion."""

import torch
from torch import Tensor, nn

from geoinfer_training.hyperspectral.graph_branch import GraphBranch, Links
from geoinfer_training.hyperspectral.settings import HyperspectralSettings

_EMBEDDING_WIDTH = 32


class Network(nn.Module):
    input_scale: Tensor
    logit_scale: Tensor

    def __init__(self, settings: HyperspectralSettings, noise: Tensor, class_count: int) -> None:
        """`noise` is the share of each component's variance that is noise."""
        super().__init__()
        width = settings.network.width
        self.halo, self.fusion = settings.network.halo, settings.fusion
        # Halfway between equal signal and equal noise: faint components count, but for less.
        self.register_buffer("input_scale", noise**-0.25 / (noise**-0.5).mean().sqrt())
        self.register_buffer("logit_scale", torch.ones(()))
        self.denoiser = nn.Sequential(
            nn.Linear(len(noise), width),
            nn.LeakyReLU(),
            nn.BatchNorm1d(width),
            nn.Linear(width, width),
            nn.LeakyReLU(),
        )
        self.cnn = nn.Sequential(*(_spectral_spatial(width, kernel) for kernel in settings.network.kernels))
        self.gcn = GraphBranch(width, settings.reliability)
        self.cnn_head = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, class_count))
        self.gcn_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, class_count))
        self.offsets = nn.Parameter(torch.zeros(class_count))
        self.embed = nn.Sequential(
            nn.Linear(width, width), nn.LeakyReLU(), nn.Linear(width, _EMBEDDING_WIDTH)
        )

    def forward(
        self,
        components: Tensor,
        segments: Tensor,
        groups: Tensor,
        spectral_edges: Tensor,
        spectral_weights: Tensor,
        spatial_edges: Tensor,
        spatial_weights: Tensor,
    ) -> Tensor:
        """Logits shaped 1,K,H,W for the inputs of one block, averaged over the sizes of superpixel."""
        links = Links(groups, spectral_edges, spectral_weights, spatial_edges, spatial_weights)
        _, height, width = segments.shape
        padded = self.denoise(components[0].flatten(1).T).view(*components.shape[2:], -1)
        local = self.cnn(padded[None].permute(0, 3, 1, 2))[0].flatten(1).T
        inside = padded[self.halo : self.halo + height, self.halo : self.halo + width].flatten(0, 1)
        nodes = self.gcn_head(self.gcn(inside, segments.flatten(1), links))
        logits = self.fuse(self.cnn_head(local), nodes[segments.flatten(1)].mean(0))
        return (logits * self.logit_scale).T.reshape(1, -1, height, width)

    def features_at(
        self, windows: Tensor, nodes: Tensor, samples: Tensor, sample_nodes: Tensor, links: Links
    ) -> tuple[Tensor, Tensor]:
        """Both branches for N pixels alone, given their N,H,W,C windows and nodes.

        Superpixels are represented by `samples` of their pixels.
        """
        pixels = self.denoise(torch.cat([windows.flatten(0, 2), samples]))
        around, pooled = pixels.split([len(pixels) - len(samples), len(samples)])
        local = self.cnn(around.view(*windows.shape[:3], -1).permute(0, 3, 1, 2)).flatten(1)
        return local, self.gcn(pooled, sample_nodes[None], links).index_select(0, nodes)

    def denoise(self, pixels: Tensor) -> Tensor:
        return self.denoiser(pixels * self.input_scale)

    def fuse(self, cnn_logits: Tensor, gcn_logits: Tensor) -> Tensor:
        """Equation 19."""
        offsets = self.fusion.max_offset * self.offsets.tanh()
        return (self.fusion.cnn_weight + offsets) * cnn_logits + (
            self.fusion.gcn_weight - offsets
        ) * gcn_logits


def _spectral_spatial(width: int, kernel: int) -> nn.Module:
    """Without padding, so that a window gives its centre what a whole block would."""
    depthwise = nn.Conv2d(width, width, kernel, groups=width)
    # Starting near a mean filter leaves a few labels less to learn.
    with torch.no_grad():
        depthwise.weight.mul_(0.1).add_(1 / kernel**2)
    return nn.Sequential(
        nn.BatchNorm2d(width),
        nn.Conv2d(width, width, 1, bias=False),
        nn.LeakyReLU(),
        depthwise,
        nn.LeakyReLU(),
    )
