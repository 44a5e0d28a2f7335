import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score
from statsmodels.stats.multitest import multipletests

import geoinfer as api
from geoinfer.quality.robustness.comparison import holm
from toys import PLAIN, dense_model, window_model, write_scene
from trust_files import Page

NAMES = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def chips(tmp_path_factory):
    """Uniform chips, labelled by their brightest band but for one in five."""
    folder, rng = tmp_path_factory.mktemp("chips"), np.random.default_rng(0)
    colours = rng.integers(2000, 2800, (45, 3)).astype(np.uint16)
    labels = np.where(np.arange(45) % 5, colours.argmax(axis=1), 1)
    for index, (colour, label) in enumerate(zip(colours, labels, strict=True)):
        (folder / NAMES[label]).mkdir(exist_ok=True)
        write_scene(folder / NAMES[label] / f"{index}.tif", np.tile(colour[:, None, None], (1, 16, 16)))
    return folder, colours, labels


def test_macro_f1_and_retention_match_scikit_learn(geoinfer, chips, tmp_path):
    folder, colours, labels = chips
    options = ("--model", window_model(tmp_path / "m.onnx"), "--corruption", "kdrop", *PLAIN, "--json")
    result = geoinfer(
        "robustness", folder, "-o", tmp_path / "r.html", "--target", "B04", "--target", "B02", *options
    )
    clean, no_red, no_blue = (
        f1_score(labels, (colours * kept).argmax(axis=1), average="macro")
        for kept in ([1, 1, 1], [0, 1, 1], [1, 1, 0])
    )
    [model] = result.json["models"]
    assert model["clean_score"] == pytest.approx(clean)
    assert [row["score"] for row in model["conditions"]] == pytest.approx([no_red, no_blue])
    assert model["retention"] == pytest.approx((no_red + no_blue) / 2 / clean)
    assert model["worst"]["score"] == pytest.approx(min(no_red, no_blue))
    assert f"{model['retention']:.1%}" in Page(tmp_path / "r.html").text


def test_paired_statistics_match_scipy_and_statsmodels(geoinfer, chips, tmp_path):
    plain = window_model(tmp_path / "plain.onnx")
    swapped = dense_model(tmp_path / "swapped.onnx", classes=["red", "blue", "green"])
    targets = [part for target in ("B04", "B03", "B02", "all") for part in ("--target", target)]
    models = ("--model", plain, "--model", swapped)
    result = geoinfer(
        "robustness", chips[0], "-o", tmp_path / "r.html", *models, *targets, *PLAIN, "--json"
    ).json
    rows = result["comparisons"]
    assert len(rows) == 5
    for row in rows:
        before, after = (
            np.array(
                [
                    one["score"]
                    for one in model["conditions"]
                    if row["corruption"] in ("all", one["corruption"])
                ]
            )
            for model in result["models"]
        )
        test, gain = stats.ttest_rel(after, before), np.round(after - before, 12)
        interval = stats.bootstrap((gain,), np.mean, method="percentile", random_state=1).confidence_interval
        assert row["mean_difference"] == pytest.approx(after.mean() - before.mean())
        assert row["interval"] == pytest.approx(list(interval), abs=0.15 * stats.sem(gain) + 0.002)
        assert row["t_p"] == pytest.approx(test.pvalue)
        assert row["cohen_dz"] == pytest.approx(test.statistic / np.sqrt(len(gain)))
        assert row["wilcoxon_p"] == pytest.approx(stats.wilcoxon(gain).pvalue)
        assert [row["wins"], row["ties"], row["losses"]] == [sum(gain > 0), sum(gain == 0), sum(gain < 0)]
        assert row["worst_difference"] == pytest.approx(after.min() - before.min())
    for test in ("t_p", "wilcoxon_p"):
        expected = multipletests([row[test] for row in rows], method="holm")[1]
        assert [row[f"{test}_holm"] for row in rows] == pytest.approx(expected)
    assert "below" in Page(tmp_path / "r.html").text


@settings(max_examples=10)  # statsmodels collects garbage on every call
@given(st.lists(st.floats(0, 1) | st.sampled_from([0.01, 0.05]), min_size=1, max_size=12))
def test_holm_matches_statsmodels(p_values):
    # For a single test, statsmodels divides by zero on the way.
    with np.errstate(all="ignore"):
        expected = multipletests(p_values, method="holm")[1].tolist()
    *corrected, untested = holm([*p_values, None])
    assert corrected == pytest.approx(expected) and untested is None


def test_the_python_verb_agrees_with_evaluate_on_real_chips(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shared("eurosat_ms") / "val"
    result = api.robustness(folder, corruptions=["kdrop"], targets=["swir"], fail_below=0.01)
    [model] = result["models"]
    assert model["clean_score"] == api.evaluate("sentinel2", folder)["macro_f1"]
    assert result["targets"] == {"swir": ["B11", "B12"]} and len(model["conditions"]) == 2
    assert result["passed"] and not list(tmp_path.iterdir())
