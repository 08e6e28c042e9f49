"""Penalised logistic regression whose slopes cannot fall below zero."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from tocsin.readings.tables import Floats
from tocsin.readings.times import Ints

CEILING_LOGIT = 1.0  # the prior's mean, with a spread of 1: nine in ten lie from 34% to 93%


def fit_logistic(
    features: Floats,
    happened: NDArray[np.bool_],
    weights: Floats,
    groups: Ints,
    group_count: int,
    *,
    ridge: float = 1.0,
    group_ridge: float = 1.0,
    towards: ArrayLike = 0.0,
    capped: bool = False,
) -> tuple[Floats, Floats, float]:
    """Slopes, an intercept for each group, and the ceiling c of p = c expit(logit).

    Slopes are shrunk `towards` a guess, and intercepts to their mean. If `capped`, the ceiling is
    fitted: not every emergency gets into the record, however hard it rains.
    """
    from scipy.optimize import Bounds, minimize

    size = features.shape[1]
    # Centring and scaling on the cases that matter conditions the search.
    near = features[happened] if happened.sum() > 1 else features
    centre, scale = near.mean(axis=0), near.std(axis=0) + 0.1
    scaled = (features - centre) / scale

    def loss(values: Floats) -> tuple[float, Floats]:
        slopes, (cap, common), own = values[:size], values[size : size + 2], values[size + 2 :]
        logit = scaled @ slopes + common + own[groups]
        # With e = 1 - c: p = c odds / (1 + odds), and 1 - p = (1 + e odds) / (1 + odds).
        log_c, log_e = -np.logaddexp(0, [-cap, cap]) if capped else (0.0, -np.inf)
        above = np.where(happened, log_c + logit, np.logaddexp(0, log_e + logit))
        surprise = weights @ (np.logaddexp(0, logit) - above)
        real = np.where(happened, 1, expit(log_e + logit))  # the chance that one came, seen or not
        error, pull = weights * (expit(logit) - real), ridge * (slopes / scale - towards)
        of_cap = weights @ (real * np.exp(log_c) - happened) + cap - CEILING_LOGIT
        by_group = np.bincount(groups, error, group_count) + group_ridge * own
        gradient = np.r_[
            error @ scaled + pull / scale, of_cap, error.sum() + common / 100, by_group
        ]
        penalty = pull @ pull / ridge + group_ridge * own @ own + common**2 / 100
        return surprise + (penalty + (cap - CEILING_LOGIT) ** 2) / 2, gradient

    start = np.r_[np.zeros(size), CEILING_LOGIT, np.zeros(group_count + 1)]
    bounds = Bounds(np.where(np.arange(len(start)) < size, 0, -np.inf))
    with threadpool_limits(1, "blas"):  # threads only slow down such small products
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-8).x
    slopes, ceiling = found[:size] / scale, float(expit(found[size])) if capped else 1.0
    return slopes, found[size + 1] + found[size + 2 :] - centre @ slopes, ceiling


def fit_by_zone(
    features: Floats, struck: NDArray[np.floating], weights: Floats, **priors: Any
) -> Floats:
    """[slopes, then intercept and ceiling, zone] from features [feature, row, zone].

    The last column is the region. The zones share slopes, and with no labels take the region's.
    """
    result = np.zeros((len(features) + 2, struck.shape[1]))
    for part in (slice(-1, None), slice(0, -1)):
        row, zone = np.nonzero(~np.isnan(struck[:, part]))
        if len(row):
            cases = (
                features[..., part][:, row, zone].T,
                struck[:, part][row, zone] > 0,
                weights[row],
            )
            slopes, result[-2, part], result[-1, part] = fit_logistic(
                *cases, zone, struck[:, part].shape[1], **priors
            )
            result[:-2, part] = slopes[:, None]
        else:
            result[:, part] = result[:, -1:]
    return result


def predict_by_zone(features: Floats, fitted: Floats) -> Floats:
    logit = (features * fitted[:-2, None]).sum(axis=0) + fitted[-2]
    return np.asarray(fitted[-1] * expit(logit))


def fit_calibration(score: Floats, struck: NDArray[np.floating]) -> Floats:
    """What `calibrated` needs to turn scores [row, zone] into probabilities (Platt 1999)."""
    result = fit_by_zone(score[None], struck, np.ones(len(score)), ridge=0.01)
    result[0] = result[0].clip(1e-3)  # so that the order of the scores is kept
    return result


def calibrated(score: Floats, calibration: Floats) -> Floats:
    return predict_by_zone(score[None], calibration)
