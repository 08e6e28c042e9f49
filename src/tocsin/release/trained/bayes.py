"""Which source it is, by Bayes's rule over the training scenarios, allowing for a wrong model.

Each sensor's window is split into its level along a scenario's own shape, and the rest. Faint gas
is judged against the noise, as a matched filter would. Strong gas is judged against the model's
error, with Student's tails, so that no one sensor can rule a source out.
"""

from typing import Self

import numpy as np
from numba import njit, prange
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats
from tocsin.dispersion.simd import REPEATABLE
from tocsin.release.scenarios.ensemble import GAIN_ERROR, VEER_DEG
from tocsin.release.trained.base import (
    BaseEstimator,
    ClassifierMixin,
    Labels,
    positive,
    windows_of,
)
from tocsin.release.trained.detectors import pooled

FREEDOM = 4.0
SHAPE_ERROR = 0.35  # the share of a sensor's signal that a right scenario leaves unexplained
FAINT = 0.03  # of the loudest sensor: below it, the edge of a plume is not known
SPEED_ERROR = 0.25  # of the logarithm
CHUNK_VALUES = 2**23


class BayesLocalizer(ClassifierMixin, BaseEstimator):
    """`fit` takes gas without noise or model error, at a middling rate.

    `noise` is a reading's standard deviation. The true rate is within `rate_factor` of the
    scenarios', either way. A `model_error` of 1 is usual, and 0 trusts the model fully.
    """

    def __init__(
        self, noise: float = 1.0, rate_factor: float = 10.0, model_error: float = 1.0
    ) -> None:
        self.noise, self.rate_factor, self.model_error = noise, rate_factor, model_error

    def fit(self, X: ArrayLike, y: ArrayLike, wind: ArrayLike | None = None) -> Self:
        """`wind` [window, (from_deg, speed)] lets `predict` use a measured one."""
        positive(noise=self.noise, rate_factor=self.rate_factor)
        windows = windows_of(X)
        self.shape_ = np.array(windows.shape[1:])
        self.classes_, self.sources_ = np.unique(np.asarray(y), return_inverse=True)
        blocks = pooled(windows).transpose(1, 2, 0) / float(self.noise)  # [sensor, block, scenario]
        self.levels_ = np.linalg.norm(blocks.astype(float), axis=1).astype(np.float32)
        self.shapes_ = np.ascontiguousarray(blocks / self.levels_[:, None].clip(1e-20), np.float32)
        self.shapes_[self.shapes_ < 1e-6] = 0  # subnormal numbers are slow
        self.levels_[self.levels_ < 1e-9] = 0
        self.winds_ = np.full((len(windows), 2), np.nan) if wind is None else np.array(wind, float)
        return self

    def predict_proba(self, X: ArrayLike, wind: ArrayLike | None = None) -> Floats:
        check_is_fitted(self)
        blocks = pooled(windows_of(X, self.shape_)) / np.float32(self.noise)
        live = ~np.isnan(np.asarray(X)).all(axis=2)
        energy = (blocks.astype(float) ** 2).sum(axis=2)
        winds = np.full((len(blocks), 2), np.nan) if wind is None else np.array(wind, float)
        chances = np.zeros((len(blocks), len(self.classes_)))
        size = max(CHUNK_VALUES // self.levels_.size, 1)
        for first in range(0, len(blocks), size):
            part = slice(first, first + size)
            along = blocks[part].transpose(1, 0, 2) @ self.shapes_
            log_p = self._log_prior(winds[part])
            numbers = blocks.shape[2], float(self.rate_factor), float(self.model_error)
            _judge(along, self.levels_, energy[part], live[part], *numbers, log_p)
            weights = np.exp((log_p - log_p.max(axis=1, keepdims=True)).clip(-60))
            chances[part] = [np.bincount(self.sources_, row) for row in weights]
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike, wind: ArrayLike | None = None) -> Labels:
        likeliest = self.predict_proba(X, wind).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _log_prior(self, winds: Floats) -> Singles:
        """[window, scenario], from the wind where it is known."""
        if np.isnan(winds).all():
            return np.zeros((len(winds), len(self.winds_)), np.float32)
        turn = (winds[:, :1] - self.winds_[:, 0] + 180) % 360 - 180
        faster = np.log(winds[:, 1:].clip(0.1) / self.winds_[:, 1])
        apart = (turn / np.hypot(VEER_DEG * self.model_error, 3)) ** 2 + (faster / SPEED_ERROR) ** 2
        return np.asarray(-(FREEDOM + 2) * np.log1p(np.nan_to_num(apart) / FREEDOM / 2), np.float32)


@njit(parallel=True, fastmath=REPEATABLE, error_model="numpy", cache=True)
def _judge(
    along: Singles,
    levels: Singles,
    energy: Floats,
    live: np.typing.NDArray[np.bool_],
    blocks: int,
    rate_factor: float,
    error: float,
    log_p: Singles,
) -> None:
    """Add ln L to `log_p`. `along` [sensor, window, scenario] and `levels` are in noise units."""
    sensors, windows, scenarios = along.shape
    # Heavy tails are for the model's errors. Noise is Gaussian.
    for n in prange(windows):
        signal = np.maximum(energy[n] - blocks - 2 * np.sqrt(2 * blocks), 0.0)
        floor = 1 + (FAINT * error) ** 2 * signal.max()
        seen, due = np.zeros(scenarios), np.full(scenarios, 1e-30)
        for k in range(sensors):
            if live[n, k]:
                for h in range(scenarios):
                    # A rate by least squares near the noise, and by matching totals far above it.
                    weight = levels[k, h] / (1 + error * levels[k, h])
                    seen[h] += weight * along[k, n, h]
                    due[h] += weight * levels[k, h]
        rate = np.minimum(np.maximum(seen / due, 1 / rate_factor), rate_factor)
        gaussian, tails = np.zeros(scenarios), np.ones(scenarios)
        for k in range(sensors):
            if not live[n, k]:
                continue
            shape = 1 / (floor + (SHAPE_ERROR * error) ** 2 * signal[k])
            heavy = error**2 / FREEDOM
            for h in range(scenarios):
                level, expected = along[k, n, h], rate[h] * levels[k, h]
                gaussian[h] += level * level * shape
                level = np.sqrt(max(level * level, signal[k])) if level > 0 else level
                spread = floor + (GAIN_ERROR * error) ** 2 * max(level, 0.0) * expected
                spread += (2 * FAINT * error * (level - expected)) ** 2
                misfit = (level - expected) ** 2 / spread
                if error > 0:
                    tails[h] *= 1 + heavy * misfit
                else:
                    gaussian[h] -= (along[k, n, h] - expected) ** 2
        power = (FREEDOM / error**2 + 1) / 2 if error > 0 else 0.0
        total = gaussian / 2 - power * np.log(tails)
        log_p[n] += total - total.max()
