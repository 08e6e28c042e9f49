"""Which source it is, by a tournament of binary support vector machines (Hsu and Lin 2002)."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tocsin.dispersion.response import Floats
from tocsin.readings.words import one_of
from tocsin.release.trained.base import BaseEstimator, ClassifierMixin, Labels, positive

KERNELS = ("gaussian", "polynomial")
TOURNAMENTS = ("one-against-one", "one-against-all", "dag")


def usual_sigma(features: Floats) -> float:
    """Half the mean squared distance between two patterns."""
    return float(features.var(axis=0).sum()) or 1.0


class SvmLocalizer(ClassifierMixin, BaseEstimator):
    """The kernel is exp(-|u - v|^2 / sigma), or (u.v / sigma + 1)^degree.

    `sigma` is `width` times the total variance of the features, which are centred.
    """

    def __init__(
        self,
        kernel: str = "gaussian",
        C: float = 10.0,
        width: float = 1.0,
        degree: int = 2,
        multiclass: str = "one-against-one",
    ) -> None:
        self.kernel, self.C, self.width, self.degree = kernel, C, width, degree
        self.multiclass = multiclass

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        one_of("kernel", self.kernel, KERNELS)
        one_of("multiclass scheme", self.multiclass, TOURNAMENTS)
        positive(C=self.C, width=self.width, degree=self.degree)
        features, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, source = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("there is only 1 class to tell apart")
        self.mean_, self.sigma_ = features.mean(axis=0), self.width * usual_sigma(features)
        features = features - self.mean_
        numbers = range(len(self.classes_))
        if self.multiclass == "one-against-all":
            matches = [(np.arange(len(source)), one) for one in numbers]
        else:
            pairs = combinations(numbers, 2)
            matches = [(np.flatnonzero((source == i) | (source == j)), i) for i, j in pairs]
        kind = {"gaussian": "rbf", "polynomial": "poly"}[self.kernel]
        machine = SVC(
            C=self.C, kernel=kind, gamma=1 / self.sigma_, coef0=1, degree=int(self.degree)
        )
        weights, self.offsets_ = np.zeros((len(source), len(matches))), np.zeros(len(matches))
        for match, (rows, one) in enumerate(matches):
            machine.fit(features[rows], source[rows] == one)
            weights[rows[machine.support_], match] = machine.dual_coef_[0]
            self.offsets_[match] = machine.intercept_[0]
        used = weights.any(axis=1)
        self.vectors_, self.weights_ = features[used], weights[used]
        return self

    def predict(self, X: ArrayLike) -> Labels:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=float) - self.mean_
        if self.kernel == "gaussian":
            gram = rbf_kernel(features, self.vectors_, 1 / self.sigma_)
        else:
            gram = polynomial_kernel(features, self.vectors_, int(self.degree), 1 / self.sigma_, 1)
        decisions = gram @ self.weights_ + self.offsets_  # equation 2
        if self.multiclass == "one-against-all":
            return np.asarray(self.classes_[decisions.argmax(axis=1)])
        count, patterns = len(self.classes_), np.arange(len(features))
        first, second = np.triu_indices(count, 1)
        beats = np.zeros((len(features), count, count), bool)
        beats[:, first, second], beats[:, second, first] = decisions > 0, decisions <= 0
        if self.multiclass == "one-against-one":
            return np.asarray(self.classes_[beats.sum(axis=2).argmax(axis=1)])
        # The DAG: the first and the last that remain meet, and the loser leaves.
        low, high = np.zeros(len(features), int), np.full(len(features), count - 1)
        for _ in range(count - 1):
            wins = beats[patterns, low, high]
            low, high = low + ~wins, high - wins
        return np.asarray(self.classes_[low])
