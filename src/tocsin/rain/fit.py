"""One method fitted for one lead time and kind of emergency, with its cut-offs."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from tocsin.rain.forecast import Forecast
from tocsin.rain.levels import best_cutoffs, ladder
from tocsin.rain.logistic import fit_by_zone, predict_by_zone
from tocsin.rain.method import Method, TooShort
from tocsin.rain.network import LEAST_EMERGENCIES, Labels, Network
from tocsin.readings.tables import Floats

TRUST = (0.75, 0.25)  # the weights of the logits with a forecast and without, until they are fitted


@dataclass(frozen=True, eq=False)
class Fit:
    method: Method
    emergencies: int  # intervals with one, in training
    placed: bool  # whether enough of them had a zone
    starts: Floats  # [level, (without a forecast, with one), zone]
    blend: Floats  # of the logits with a forecast and without, for `predict_by_zone`
    blend_fitted: bool = False

    @classmethod
    def of(cls, method: Method, network: Network, labels: Labels, seed: int) -> "Fit":
        count, zones = int(np.nansum(labels.struck[:, -1])), len(network.zones)
        quiet = int(np.sum(labels.struck[:, -1] == 0))
        if method.learns and min(count, quiet) < LEAST_EMERGENCIES:
            raise TooShort(
                f"Training needs {LEAST_EMERGENCIES} intervals with an emergency and as many "
                f"without, inside the span of the record and with rain readings. There are {count} "
                f"and {quiet}. The method return-period needs no emergencies."
            )
        method = copy(method).fit(network, labels, seed)
        blend = np.outer([*TRUST, 0, 1], np.ones(zones))
        placed = zones == 1 or not method.learns or not np.isnan(labels.struck[:, :-1]).all()
        fit = cls(method, count, placed, np.zeros((3, 2, zones)), blend)
        if method.learns:
            first, stop = _known(labels)
            score = fit.score(network, first, stop)
            fit.starts[:] = best_cutoffs(labels.struck[first:stop], score)[:, None]
        else:
            fit.starts[:] = method.cutoffs()[:, None, None]
        return fit

    def with_forecasts(
        self, now: "Fit", network: Network, labels: Labels, forecast: Forecast | None
    ) -> "Fit":
        """Learn how far to trust forecasts, if past ones cover enough emergencies."""
        fit = replace(self, starts=np.stack([self.starts[:, 0], now.starts[:, 0]], axis=1))
        if forecast is None or not (self.method.learns and self.method.takes_forecasts):
            return fit
        first, stop = _known(labels)
        covered = forecast.covers(network.first + forecast.lead + np.arange(first, stop))
        struck = np.where(covered[:, None], labels.struck[first:stop], np.nan)
        if np.nansum(struck[:, -1]) < 2 * LEAST_EMERGENCIES:
            return fit
        logits = _logits(
            now.foreseen(network, forecast, first, stop), self.score(network, first, stop)
        )
        blend = fit_by_zone(logits, struck, np.ones(len(struck)), ridge=10.0, towards=TRUST)
        fit.starts[:, 1] = best_cutoffs(struck, predict_by_zone(logits, blend))
        return replace(fit, blend=blend, blend_fitted=True)

    def score(self, network: Network, first: int, stop: int) -> Floats:
        """[row, zone] from the rain up to each of these rows. NaN where a zone has no reading."""
        score = self.method.predict(network, first, stop)
        return _coherent(np.where(network.seen[first:stop], score, np.nan))

    def foreseen(self, network: Network, forecast: Forecast, first: int, stop: int) -> Floats:
        """The score that would follow these rows if the forecast came true."""
        ahead = network.with_forecast(forecast)
        return self.method.predict(ahead, first + forecast.lead, stop + forecast.lead)

    def combined(self, foreseen: Floats, score: Floats) -> Floats:
        if self.method.learns:
            foreseen = predict_by_zone(_logits(foreseen, score), self.blend)
        return _coherent(np.where(np.isnan(score), np.nan, foreseen))

    def cutoffs(self, miss_cost: float | None) -> Floats:
        """As `starts`. A watch pays once the probability passes 1 / (1 + the cost of a miss)."""
        if miss_cost is None or not self.method.learns:
            return self.starts
        return np.broadcast_to(ladder(1 / (1 + miss_cost))[:, None, None], self.starts.shape)


def _coherent(score: Floats) -> Floats:
    """The region is never safer than a zone of it."""
    score[:, -1] = np.fmax.reduce(score, axis=1)
    return score


def _known(labels: Labels) -> tuple[int, int]:
    rows = np.flatnonzero(~np.isnan(labels.struck[:, -1]))
    return int(rows[0]), int(rows[-1]) + 1


def _logits(*probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, 1e-9, 1 - 1e-9)))
