"""The paper's placement: sensors as features that keep R^2 W^2 small (Weston et al. 2000).

R is the radius of the smallest sphere that holds the patterns, and W^2 the optimum of the SVM's
dual. Their product bounds the expected error. Each sensor has one weight in a Gaussian kernel.
"""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from sklearn import config_context
from sklearn.svm import SVC, OneClassSVM
from sklearn.utils.validation import check_is_fitted

from tocsin.dispersion.response import Floats, Ints
from tocsin.release.trained.base import BaseEstimator, TransformerMixin

STEPS, DROPPED = 3, 0.2  # of the gradient in a round, and the share of sensors that leave in it
MAX_PAIRS = 45
# Sigma over the mean squared distance. In a narrow kernel, sensors that see nothing win.
WIDTH = 2.0
AS_GOOD = 1.1  # times the least bound


def radius_margin(
    weights: Floats, apart: Floats, signs: Floats, C: float, tolerance: float = 1e-3
) -> tuple[float, Floats]:
    """R^2 W^2 and its gradient. `apart` [sensor, i, j] is |u_i - u_j|^2 over the kernel's sigma."""
    gram = np.exp(-np.tensordot(weights**2, apart, 1))
    alpha, beta = np.zeros((2, len(signs)))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        margin = SVC(C=C, kernel="precomputed", tol=tolerance).fit(gram, signs)
        # With a diagonal of ones, equation 3 is the one-class SVM whose weights sum to 1.
        sphere = OneClassSVM(kernel="precomputed", nu=1 / len(signs), tol=tolerance).fit(gram)
    alpha[margin.support_], beta[sphere.support_] = margin.dual_coef_[0], sphere.dual_coef_[0]
    w2, r2 = np.abs(alpha).sum() - alpha @ gram @ alpha / 2, 1 - beta @ gram @ beta
    # Both are optima, so only the kernel's own change counts.
    by_kernel = -r2 * np.outer(alpha, alpha) / 2 - w2 * np.outer(beta, beta)
    return r2 * w2, -2 * weights * np.tensordot(apart, by_kernel * gram, 2)


class RadiusMargin(TransformerMixin, BaseEstimator):
    """Chooses `count` sensors from features [pattern, sensor, feature].

    Each pair of sources ranks the sensors, and votes for its first `count`, or for fewer if the
    rest do not lower its bound. Among many sources, the pairs that are most alike vote.
    """

    def __init__(self, count: int = 5, C: float = 100.0, patterns: int = 48) -> None:
        self.count, self.C, self.patterns = count, C, patterns

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """It uses so many `patterns` of each source."""
        features, labels = np.asarray(X, float), np.asarray(y)
        groups = [features[labels == name][: self.patterns] for name in np.unique(labels)]
        if len(groups) < 2:
            raise ValueError("there is only 1 class to tell apart")
        pairs = np.array(list(combinations(range(len(groups)), 2)))
        means = np.array([group.mean(axis=0).ravel() for group in groups])
        squares = (means**2).sum(axis=1)
        apart = (squares[:, None] + squares - 2 * means @ means.T)[*pairs.T]
        # Each source's nearest rival comes first.
        nearest = np.full(len(groups), np.inf)
        np.minimum.at(nearest, pairs.ravel(), apart.repeat(2))
        pairs = pairs[np.lexsort((apart, apart > nearest[pairs].max(axis=1)))[:MAX_PAIRS]]
        ranks, needs = zip(*(self._ranks(groups[i], groups[j]) for i, j in pairs), strict=True)
        self.ranks_, self.needs_ = np.array(ranks), np.array(needs)
        return self

    def chosen(self, count: int | None = None) -> Ints:
        """By votes, and then by mean rank."""
        check_is_fitted(self)
        count = self.count if count is None else count
        votes = (self.ranks_ < np.minimum(self.needs_, count)[:, None]).sum(axis=0)
        return np.lexsort((self.ranks_.mean(axis=0), -votes))[:count]

    def transform(self, X: ArrayLike) -> Floats:
        features = np.asarray(X, float)[:, self.chosen()]
        return features.reshape(len(features), -1)

    def _ranks(self, one: Floats, other: Floats) -> tuple[Ints, int]:
        """In rounds, the weights descend while summing to fewer sensors, and the least leave.

        Also gives the fewest sensors that are as good as any number.
        """
        patterns = np.concatenate([one, other]).transpose(1, 0, 2)
        signs = np.repeat([-1.0, 1.0], [len(one), len(other)])
        squares = (patterns**2).sum(axis=2)
        apart = squares[:, :, None] + squares[:, None] - 2 * patterns @ patterns.transpose(0, 2, 1)
        left, ranks = np.arange(len(apart)), np.zeros(len(apart), np.int64)
        weights, bounds = np.ones(len(left)), {len(left): np.inf}
        while len(left) > 1:
            staying = min(int(len(left) * (1 - DROPPED) + 0.5), len(left) - 1)
            weights = _summing_to(weights, staying)
            own = apart[left]
            own /= WIDTH * weights**2 @ own.mean(axis=(1, 2)) or 1.0
            weights, bounds[staying] = self._descend(weights, own, signs)
            order = np.argsort(-weights, kind="stable")
            ranks[left[order]] = np.arange(len(left))
            left, weights = left[order[:staying]], weights[order[:staying]]
        good = AS_GOOD * min(bounds.values())
        return ranks, min(count for count, bound in bounds.items() if bound <= good)

    def _descend(self, weights: Floats, apart: Floats, signs: Floats) -> tuple[Floats, float]:
        """Projected gradient steps, in which a weight that reaches 0 or 1 is held there."""
        (bound, gradient), reach = radius_margin(weights, apart, signs, self.C), 0.5
        for _ in range(STEPS):
            step = reach * gradient / (np.ptp(gradient) or 1.0)
            trial = _summing_to(weights - step, weights.sum())
            lower, slope = radius_margin(trial, apart, signs, self.C)
            if lower < bound:
                weights, bound, gradient = trial, lower, slope
            else:
                reach /= 4
        return weights, bound


def _summing_to(weights: Floats, total: float) -> Floats:
    """The nearest point of the unit cube with this sum."""
    reach = np.abs(weights).max() + 1
    shift = brentq(lambda by: (weights + by).clip(0, 1).sum() - total, -reach, reach, xtol=1e-9)
    return np.asarray((weights + shift).clip(0, 1))
