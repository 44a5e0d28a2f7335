"""The metrics against scikit-learn and against sums done by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from geoinfer.quality.metrics import Confusion, calibration_error


@pytest.mark.filterwarnings("ignore:::sklearn")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=60))
def test_figures_agree_with_scikit_learn(pairs):
    reference, predicted = np.array(pairs, np.uint8).T
    confusion, everything = Confusion.of(reference, predicted, 5), range(5)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        reference, predicted, labels=everything, zero_division=0
    )
    np.testing.assert_array_equal(
        confusion.counts, metrics.confusion_matrix(reference, predicted, labels=everything)
    )
    np.testing.assert_allclose([confusion.precision, confusion.recall, confusion.f1], [precision, recall, f1])
    assert confusion.accuracy == pytest.approx(metrics.accuracy_score(reference, predicted))
    assert confusion.macro_f1 == pytest.approx(f1[np.unique(reference)].mean())
    if len(np.unique(pairs)) == 1:
        assert confusion.kappa is None
    else:
        assert confusion.kappa == pytest.approx(metrics.cohen_kappa_score(reference, predicted))


def test_calibration_error_weighs_each_bin_by_its_samples():
    # Four at 0.9 with three right are 0.15 off; one at 0.3 that is right is 0.7 off; a right 1.0 is exact.
    confidence, correct = np.array([0.9, 0.9, 0.9, 0.9, 0.3, 1.0]), np.array([1, 1, 1, 0, 1, 1], bool)
    assert calibration_error(confidence, correct) == pytest.approx((4 * 0.15 + 0.7) / 6)
