"""The stochastic localizer of Locke and Paschalidis (2013)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from tocsin.dispersion.response import Floats
from tocsin.errors import InputError
from tocsin.release.trained.base import BaseEstimator, ClassifierMixin, Labels, windows_of

UNSEEN = 0.05  # added to each count, since training cannot show every transition


class MarkovLocalizer(ClassifierMixin, BaseEstimator):
    """Readings become `levels` letters, and each sensor's letters a first-order Markov chain.

    There is a law for each source and wind. The source is that of the law nearest to the window's
    transitions, in conditional relative entropy.
    """

    def __init__(self, levels: int = 5) -> None:
        self.levels = levels

    def fit(self, X: ArrayLike, y: ArrayLike, wind: ArrayLike | None = None) -> Self:
        """`wind` has a label for each window's class of wind."""
        if self.levels not in range(2, 17):
            raise InputError("levels must be a whole number from 2 to 16.")
        windows = windows_of(X)
        self.shape_ = np.array(windows.shape[1:])
        # Letters are even in the logarithm, from the usual quiet reading to a sensor's high peak.
        peaks = windows.max(axis=2)
        high = max(float(np.quantile(peaks, 0.9)), float(peaks.max()) / 100, 1e-30)
        low = float(np.clip(2 * np.median(np.abs(windows[:, :, ::4])), high / 1e4, high / 2))
        self.edges_ = np.geomspace(low, high, int(self.levels))[:-1].astype(np.float32)
        self.classes_, source = np.unique(np.asarray(y), return_inverse=True)
        winds = np.unique(np.zeros(len(source)) if wind is None else wind, return_inverse=True)[1]
        laws, law = np.unique(winds * len(self.classes_) + source, return_inverse=True)
        self.sources_ = laws % len(self.classes_)
        transitions = self._transitions(windows)
        counts = np.full((len(laws), *transitions.shape[1:]), UNSEEN)
        np.add.at(counts, law, transitions)
        self.log_laws_ = np.log(counts / counts.sum(axis=3, keepdims=True))
        return self

    def divergences(self, X: ArrayLike) -> Floats:
        """[window, law]: the sum over sensors of sum q(a, b) ln(q(b | a) / p(b | a))."""
        check_is_fitted(self)
        joint = self._transitions(windows_of(X, self.shape_)) / max(self.shape_[1] - 1, 1)
        given = joint / joint.sum(axis=3, keepdims=True).clip(1e-300)
        own = (joint * np.log(given.clip(1e-300))).sum(axis=(1, 2, 3))
        return np.asarray(own[:, None] - np.tensordot(joint, self.log_laws_, ([1, 2, 3],) * 2))

    def predict(self, X: ArrayLike) -> Labels:
        nearest = self.divergences(X).argmin(axis=1)
        return np.asarray(self.classes_[self.sources_[nearest]])

    def _transitions(self, windows: NDArray[np.float32]) -> Floats:
        """Counts [window, sensor, from, to]."""
        levels, chains = len(self.edges_) + 1, windows.shape[0] * windows.shape[1]
        letters = np.zeros((chains, windows.shape[2]), np.uint8)
        for edge in self.edges_:
            letters += windows.reshape(letters.shape) > edge
        pairs = letters[:, :-1] * levels + letters[:, 1:] + np.arange(chains)[:, None] * levels**2
        counts = np.bincount(pairs.ravel(), minlength=chains * levels**2)
        return counts.reshape(*windows.shape[:2], levels, levels).astype(float)
