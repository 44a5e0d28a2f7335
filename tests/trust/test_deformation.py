import numpy as np
import pytest
from scipy import stats

from geoinfer.quality.report import Report, write_report
from geoinfer_training.multispectral.deformation import analyse_deformation, deformation_section
from trust_files import Page

BANDS = ("B04", "B08", "B11")


def predict(chips):
    """The brightest band is the class, and the bands' means stand in for the descriptor."""
    means = chips.mean(axis=(2, 3))
    return means.argmax(axis=1), means


def test_deformation_and_its_slope(tmp_path):
    labels = np.arange(6) % 3
    chips = np.where(np.arange(3) == labels[:, None], 0.4, 0.3)[:, :, None, None] * np.ones((16, 16))
    analysis = analyse_deformation(predict, chips, labels, BANDS)
    [dead_nir] = [
        point for point in analysis["points"] if (point["corruption"], point["target"]) == ("kdrop", "nir")
    ]
    assert dead_nir["deformation"] == pytest.approx((0.4**2 + 2 * 0.3**2) / 3)
    assert dead_nir["f1_drop"] == pytest.approx(1 - (2 / 3 + 0 + 1) / 3)
    line = stats.linregress(
        *([point[name] for point in analysis["points"]] for name in ("deformation", "f1_drop"))
    )
    overall = analysis["corruptions"]["all"]
    assert (overall["slope"], overall["pearson_r"]) == pytest.approx((line.slope, line.rvalue))
    write_report(Report("Run", [], [deformation_section(analysis)]), tmp_path / "r.html", overwrite=False)
    page = Page(tmp_path / "r.html")
    assert page.tags.count("circle") == len(analysis["points"]) and f"{line.slope:.4f}" in page.text


def test_a_model_of_visible_bands_has_nothing_to_deform():
    analysis = analyse_deformation(predict, np.ones((2, 3, 8, 8)), np.zeros(2, int), ("B02", "B03", "B04"))
    assert "only visible bands" in deformation_section(analysis).blocks[0]
