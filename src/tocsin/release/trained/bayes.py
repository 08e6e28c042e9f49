"""Which source it is, by Bayes's rule over the training scenarios.

With a model that is trusted, the likelihood is that of the noise. Otherwise each sensor's window is
cut down to what a wrong model still gets roughly right: the logarithm of its level, and when the
gas came. The size of the model's error is integrated out, which leaves Student's t.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats
from tocsin.release.scenarios.ensemble import VEER_DEG
from tocsin.release.trained.base import BaseEstimator, ClassifierMixin, Labels, positive, windows_of
from tocsin.release.trained.detectors import pooled

FREEDOM = 4.0
LEVEL_ERROR, SHARED_ERROR = 1.0, 2.0  # of the logarithm: a sensor's own, and that of all alike
TIME_ERROR = 0.08  # of the window
SPEED_ERROR, TURN_ERROR = 0.4, 2.0  # of the logarithm; times the vane's error
CHANCE, KNEE = 2.5, 2.0  # in noises: the level that noise alone reaches, and where logarithms end
FAINT = 0.002  # of the loudest sensor: below it, the edge of a plume is not known
RATE_STEP = 0.8


def levels_of(blocks: Singles) -> tuple[Singles, Singles]:
    """[window, sensor]: the highest sum of 1, 2, 4 ... blocks over its noise, and its time."""
    count = blocks.shape[2]
    sums = np.pad(blocks.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    sizes = (2 ** np.arange(int(np.log2(count)) + 1)).tolist()
    levels = np.concatenate([(sums[..., n:] - sums[..., :-n]) / n**0.5 for n in sizes], axis=2)
    middles = np.concatenate([np.arange(count + 1 - n) + n / 2 for n in sizes], dtype=np.float32)
    return levels.max(axis=2), middles[levels.argmax(axis=2)] / count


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
        self.shape_, self.blocks_ = np.array(windows.shape[1:]), pooled(windows) / float(self.noise)
        self.classes_, self.sources_ = np.unique(np.asarray(y), return_inverse=True)
        self.winds_ = np.full((len(windows), 2), np.nan) if wind is None else np.array(wind, float)
        return self

    def predict_proba(self, X: ArrayLike, wind: ArrayLike | None = None) -> Floats:
        check_is_fitted(self)
        blocks = pooled(windows_of(X, self.shape_)) / float(self.noise)
        live = ~np.isnan(np.asarray(X)).all(axis=2)
        log_p = (self._wary if self.model_error else self._trusting)(blocks, live)
        if wind is not None:
            log_p += self._log_prior(np.array(wind, float))
        return np.asarray(softmax(log_p, axis=1) @ np.eye(len(self.classes_))[self.sources_])

    def predict(self, X: ArrayLike, wind: ArrayLike | None = None) -> Labels:
        likeliest = self.predict_proba(X, wind).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _trusting(self, blocks: Singles, live: Labels) -> Floats:
        """ln L [window, scenario], at the likeliest rate."""
        own = self.blocks_.astype(float)
        along = np.tensordot(blocks, own, ([1, 2], [1, 2]))
        energy = live @ (own**2).sum(axis=2).T + 1e-30
        rate = (along / energy).clip(1 / self.rate_factor, self.rate_factor)
        return np.asarray(rate * along - rate**2 * energy / 2)

    def _wary(self, blocks: Singles, live: Labels) -> Floats:
        """ln L [window, scenario], summed over the rate."""
        error, span = self.model_error, np.log(self.rate_factor)
        steps = int((span + 3 * SHARED_ERROR * error) / RATE_STEP)
        log_rates = RATE_STEP * np.arange(-steps, steps + 1, dtype=np.float32)
        prior = np.exp(-0.5 * ((np.abs(log_rates) - span).clip(0) / (SHARED_ERROR * error)) ** 2)
        due, due_times = levels_of(self.blocks_)
        due = np.exp(log_rates)[:, None, None] * due.T.clip(1e-12)  # [rate, sensor, scenario]
        levels, times = levels_of(blocks)
        levels = np.sqrt((levels.clip(0) ** 2 - CHANCE**2).clip(0))
        log_l = np.empty((len(blocks), due.shape[2]))
        for n, (level, on) in enumerate(zip(levels, live, strict=True)):
            knee = np.hypot(KNEE, FAINT * error * level.max(), dtype=np.float32)
            apart = np.log1p(due[:, on] / knee) - np.log1p(level[on] / knee)[:, None]
            misfit = np.einsum("rkh,rkh->rh", apart, apart) / (LEVEL_ERROR * error) ** 2
            values = on.sum()
            if (clear := level > 2 * knee).sum() > 1:  # the start is not known
                late = (due_times[:, clear] - times[n, clear]) / (TIME_ERROR * error)
                misfit += late.var(axis=1) * clear.sum()
                values += clear.sum() - 1
            student = -(FREEDOM + values) / 2 * np.log1p(misfit / FREEDOM)
            log_l[n] = np.log(prior @ np.exp(student - student.max()) + 1e-30)
        return log_l

    def _log_prior(self, winds: Floats) -> Floats:
        """[window, scenario], from the wind where it is known."""
        turn = (winds[:, :1] - self.winds_[:, 0] + 180) % 360 - 180
        faster = np.log(winds[:, 1:].clip(0.1) / self.winds_[:, 1]) / SPEED_ERROR
        apart = (turn / np.hypot(TURN_ERROR * VEER_DEG * self.model_error, 3)) ** 2 + faster**2
        return np.asarray(-(FREEDOM + 2) / 2 * np.log1p(np.nan_to_num(apart) / FREEDOM))
