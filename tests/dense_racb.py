"""RACB-CGCN as the paper writes it, with a dense Q and dense graphs, on the weights of a real network."""

import torch
from torch.nn import functional


def association(segments):
    """Equation 1, for one plane of segments."""
    nodes = segments.flatten().unique(return_inverse=True)[1]
    q = torch.zeros(len(nodes), int(nodes.max()) + 1)
    q[torch.arange(len(nodes)), nodes] = 1
    return q


def adjacencies(q, discriminants, settings):
    """Equations 4 to 6, from H,W,L discriminants. The spectral graph keeps mutual nearest neighbours."""
    height, width, _ = discriminants.shape
    planes, itself = q.view(height, width, -1), torch.eye(q.shape[1])
    touching = planes[1:].flatten(0, 1).T @ planes[:-1].flatten(0, 1)
    touching += planes[:, 1:].flatten(0, 1).T @ planes[:, :-1].flatten(0, 1)
    spatial = (touching + touching.T > 0) * (1 - itself)
    means = (q.T @ discriminants.flatten(0, 1) / q.sum(0)[:, None]).double()
    distances = torch.cdist(means, means) ** 2
    near = distances.argsort(1).argsort(1) <= settings.spectral_neighbours
    spectral = torch.exp(-distances / (2 * settings.sigma**2)).float() * (near & near.T) * (1 - itself)

    def normalised(adjacency):
        looped = adjacency + settings.self_loop * itself
        degree = torch.diag(looped.sum(1) ** -0.5)
        return degree @ looped @ degree

    return normalised(spectral), normalised(spatial)


def branches(network, settings, components, q, spectral, spatial):
    """F_c and F_g for every pixel, from C,H,W components with their halo."""
    halo, rules = settings.network.halo, settings.reliability
    padded = network.denoise(components.flatten(1).T).view(*components.shape[1:], -1)
    f_c = network.cnn(padded[None].permute(0, 3, 1, 2))[0].flatten(1).T
    x_p = padded[halo:-halo, halo:-halo].flatten(0, 1)
    sizes = q.sum(0)[:, None]
    x_s = q.T @ x_p / sizes  # 2
    v = q.T @ ((x_p - q @ x_s) ** 2).mean(1, keepdim=True) / sizes
    prior = rules.floor + (1 - rules.floor) * torch.exp(-rules.sensitivity * v / (v.mean() + 1e-4))  # 12
    r = (prior + rules.max_correction * torch.tanh(network.gcn.correction(x_s))).clip(0, 1)  # 13, 14
    h = x_s
    for layer, a in ((network.gcn.spectral, spectral), (network.gcn.spatial, spatial)):  # 11
        a_r = a * r.T
        a_tilde = a_r * a.sum(1, keepdim=True) / (a_r.sum(1, keepdim=True) + 1e-4)  # 15
        a_star = (1 - rules.mix) * a + rules.mix * a_tilde
        g, rest = layer.expand(h).chunk(2, 1)  # 8
        i, c = rest.chunk(2, 1)
        c = functional.leaky_relu(a_star @ layer.message(c))  # 7, 9
        h = layer.merge(functional.gelu(g) * torch.cat([i, c], 1)) + h  # 10
    return f_c, q @ h  # 3


def fused(network, settings, f_c, f_g):
    """Equation 19."""
    fusion = settings.fusion
    delta = fusion.max_offset * torch.tanh(network.offsets)
    z_cnn, z_gcn = network.cnn_head(f_c), network.gcn_head(f_g)
    return (fusion.cnn_weight + delta) * z_cnn + (fusion.gcn_weight - delta) * z_gcn


def contrast(z_c, z_g, y, temperature):
    """Equations 16 to 18, over the anchors that have a positive."""
    others = 1 - torch.eye(len(y))
    positives = (y[:, None] == y) * others
    anchors = positives.any(1)
    similarity = torch.exp(functional.normalize(z_c) @ functional.normalize(z_g).T / temperature)

    def one_way(s):
        terms = positives * torch.log(s / (s * others).sum(1, keepdim=True))
        return -(terms.sum(1)[anchors] / positives.sum(1)[anchors]).mean()

    return (one_way(similarity) + one_way(similarity.T)) / 2
