"""Whether a window holds gas. Each learns from quiet windows, to a chosen false-alarm rate.

As for scikit-learn's novelty detectors, `predict` gives -1 for an alarm and +1 for none.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import OneClassSVM
from sklearn.utils.validation import check_is_fitted, validate_data

from tocsin.dispersion.response import Floats, Ints
from tocsin.errors import InputError
from tocsin.release.trained.base import (
    BaseEstimator,
    OutlierMixin,
    block_means,
    positive,
    windows_of,
)
from tocsin.release.trained.svm import usual_sigma

FEW_ALARMS, TAIL = 10, 50  # with fewer expected in training, the tail is extended from so many
BOUNDARY_WINDOWS, BLOCKS, CHUNK = 2000, 30, 2000


class _Detector(OutlierMixin, BaseEstimator):
    false_alarm_rate: float  # for each window

    def score_samples(self, X: ArrayLike) -> Floats:
        """Lower for a window that is less like the quiet ones."""
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: ArrayLike) -> Ints:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _calibrated(self, quiet: ArrayLike) -> Self:
        """A rate too low to count in training is reached along an exponential tail."""
        rate = self.false_alarm_rate
        positive(false_alarm_rate=rate)
        if rate >= 1:
            raise InputError("false_alarm_rate is a share of the windows, and must be below 1.")
        scores = self.score_samples(quiet)
        known = (
            rate if rate * len(scores) >= FEW_ALARMS else max(min(TAIL / len(scores), 0.1), rate)
        )
        edge = np.quantile(scores, known)
        self.offset_ = edge - (edge - scores[scores <= edge].mean()) * np.log(known / rate)
        return self


class ThresholdDetector(_Detector):
    """Alarms when any reading is above one threshold."""

    def __init__(self, false_alarm_rate: float = 1e-3) -> None:
        self.false_alarm_rate = false_alarm_rate

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        return self._calibrated(X)

    def score_samples(self, X: ArrayLike) -> Floats:
        return np.asarray(-windows_of(X).max(axis=(1, 2)), float)


class OneClassDetector(_Detector):
    """The paper's one-class SVM, with a Gaussian kernel, on features [window, feature].

    Its boundary holds all but `nu` of some quiet windows, and is then moved to the wanted rate.
    """

    def __init__(self, false_alarm_rate: float = 1e-3, width: float = 1.0, nu: float = 0.1) -> None:
        self.false_alarm_rate, self.width, self.nu = false_alarm_rate, width, nu

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        positive(width=self.width, nu=self.nu)
        features = validate_data(self, X, dtype=float)
        self.sigma_ = self.width * usual_sigma(features)
        machine = OneClassSVM(gamma=1 / self.sigma_, nu=self.nu).fit(features[:BOUNDARY_WINDOWS])
        self.vectors_, self.weights_ = machine.support_vectors_, machine.dual_coef_[0]
        return self._calibrated(X)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The logarithm of the kernel's sum, which still falls where the sum itself is 0."""
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=float)
        parts = np.split(features, range(CHUNK, len(features), CHUNK))
        apart = (euclidean_distances(part, self.vectors_, squared=True) for part in parts)
        logs = np.log(self.weights_)
        return np.concatenate([logsumexp(logs - each / self.sigma_, axis=1) for each in apart])


class MatchedDetector(_Detector):
    """The best correlation with the gas of any of `templates` [scenario, sensor, row].

    For white noise this is the generalised likelihood ratio over scenario and rate.
    """

    def __init__(self, templates: ArrayLike | None = None, false_alarm_rate: float = 1e-3) -> None:
        self.templates, self.false_alarm_rate = templates, false_alarm_rate

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        assert self.templates is not None
        templates = windows_of(self.templates)
        self.shape_ = np.array(templates.shape[1:])
        shapes = pooled(templates).reshape(len(templates), -1).astype(float)
        sizes = np.linalg.norm(shapes, axis=1)
        self.shapes_ = (shapes[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
        self.shapes_[self.shapes_ < 1e-6] = 0  # subnormal numbers are slow
        return self._calibrated(X)

    def score_samples(self, X: ArrayLike) -> Floats:
        blocks = pooled(windows_of(X, self.shape_))
        parts = np.split(blocks.reshape(len(blocks), -1), range(CHUNK, len(blocks), CHUNK))
        return -np.concatenate([(part @ self.shapes_.T).max(axis=1) for part in parts], dtype=float)


def pooled(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """At most `BLOCKS` values for each sensor, with the same white noise as a reading."""
    rows = windows.shape[2]
    size = -(-rows // BLOCKS)
    counts = np.bincount(np.arange(rows) // size)
    return block_means(windows, size) * np.sqrt(counts, dtype=np.float32)
