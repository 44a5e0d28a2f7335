"""Temperature scaling, so that a confidence of 80% is right about four times in five."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The number to divide N,K logits by, for the greatest likelihood of the N held-out labels.

    One imagined error among them keeps a small set without mistakes from giving certainty.
    """
    doubt = 1 / (len(labels) + 1)

    def surprise(log_temperature: float) -> float:
        scores = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        return -(1 - doubt) * scores[np.arange(len(labels)), labels].mean() - doubt * scores.mean()

    return float(np.exp(minimize_scalar(surprise, bounds=(-4, 4), method="bounded").x))
