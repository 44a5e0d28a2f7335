"""Each loss against its equation, written out in plain Python."""

import math
from itertools import combinations
from statistics import mean

import pytest
import torch

from geoinfer_training.contrastive import cosine_similarities, info_nce, supervised_contrast
from geoinfer_training.multispectral import losses


def vectors(seed, count=5):
    return torch.randn(count, 7, generator=torch.Generator().manual_seed(seed))


def similarity(first, second):
    first, second = first.tolist(), second.tolist()
    return sum(a * b for a, b in zip(first, second, strict=True)) / math.hypot(*first) / math.hypot(*second)


def surprise(logits, own):
    return -math.log(math.exp(own) / sum(map(math.exp, logits)))


def equation_21(first, second, temperature):
    return mean(
        surprise(
            [similarity(anchor, other) / temperature for other in second],
            similarity(anchor, own) / temperature,
        )
        for anchor, own in zip(first, second, strict=True)
    )


def test_arcface_is_equations_16_to_19():
    fused, prototypes, labels = vectors(0), vectors(1, 3), [0, 2, 1, 1, 0]
    expected = []
    for sample, label in zip(fused, labels, strict=True):
        angles = [math.acos(similarity(sample, prototype)) for prototype in prototypes]
        logits = [30 * math.cos(angle + 0.2 * (index == label)) for index, angle in enumerate(angles)]
        expected.append(surprise(logits, logits[label]))
    logits = losses.arcface_logits(cosine_similarities(fused, prototypes), torch.tensor(labels), 30, 0.2)
    assert torch.nn.functional.cross_entropy(logits, torch.tensor(labels)).item() == pytest.approx(
        mean(expected), 1e-5
    )


def test_arcface_has_a_finite_slope_on_a_prototype():
    cosines = torch.tensor([[1.0, 0.0]], requires_grad=True)
    losses.arcface_logits(cosines, torch.tensor([0]), 30, 0.2).sum().backward()
    assert cosines.grad.isfinite().all()


def test_info_nce_is_equation_21_even_under_mixed_precision():
    with torch.autocast("cpu", torch.bfloat16):
        found = info_nce(vectors(0), vectors(1), 0.07)
    assert found.item() == pytest.approx(equation_21(vectors(0), vectors(1), 0.07), 1e-5)


def test_group_contrast_is_equation_22():
    rgb, ms, vis, nir, swir = map(vectors, range(5))
    weighted = [(1, rgb, ms), (0.5, vis, nir), (0.25, vis, swir), (2, nir, swir)]
    found = losses.group_contrast(
        {"rgb": rgb, "ms": ms, "vis": vis, "nir": nir, "swir": swir},
        {"rgb_ms": 1, "vis_nir": 0.5, "vis_swir": 0.25, "nir_swir": 2},
        0.07,
    )
    assert found.item() == pytest.approx(
        sum(weight * equation_21(a, b, 0.07) for weight, a, b in weighted), 1e-5
    )


def test_the_ramp_is_equation_23():
    assert [losses.contrast_ramp(epoch, 2, 4) for epoch in range(1, 9)] == [0, 0, 0.25, 0.5, 0.75, 1, 1, 1]


@pytest.mark.parametrize(("descriptor", "size"), [("three_group", 3), ("red_edge", 6)])
def test_relation_consistency_is_equations_24_to_28(descriptor, size):
    groups = range(len(losses.DESCRIPTORS[descriptor]))
    clean, degraded = [vectors(group) for group in groups], [vectors(10 + group) for group in groups]
    expected = mean(
        sum(
            (similarity(clean[a][i], clean[b][i]) - similarity(degraded[a][i], degraded[b][i])) ** 2
            for a, b in combinations(groups, 2)
        )
        for i in range(5)
    )
    assert losses.relation_descriptor(clean).shape == (5, size)
    assert losses.relation_consistency(clean, degraded).item() == pytest.approx(expected, 1e-5)


def test_supervised_contrast_averages_positives_outside_the_logarithm():
    embeddings, labels = vectors(0, 6), [0, 0, 0, 1, 1, 2]
    expected = []
    for i in range(5):
        logits = {j: similarity(embeddings[i], embeddings[j]) / 0.1 for j in range(6) if j != i}
        expected.append(mean(surprise(logits.values(), logits[j]) for j in logits if labels[j] == labels[i]))
    assert supervised_contrast(embeddings, torch.tensor(labels), 0.1).item() == pytest.approx(
        mean(expected), 1e-5
    )


def test_a_group_view_is_equations_3_to_5():
    bands = ("B02", "B05", "B08", "B11", "B8A")
    view = losses.group_view(torch.arange(1.0, 6).reshape(1, 5, 1, 1), bands, "nir")
    assert view.flatten().tolist() == [0, 0, 3, 0, 5]
