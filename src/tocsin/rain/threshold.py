"""The intensity-duration rule (Caine 1980): danger where I > alpha D^-beta, in mm/h and hours."""

from dataclasses import asdict, dataclass
from numbers import Real
from typing import ClassVar, Self

import numpy as np

from tocsin.errors import InputError
from tocsin.rain.logistic import calibrated, fit_calibration
from tocsin.rain.method import Method
from tocsin.rain.network import Labels, Network
from tocsin.rain.totals import totals, windows_of, zone_maxima
from tocsin.readings.rainfall import Singles
from tocsin.readings.tables import Floats
from tocsin.readings.times import Ints
from tocsin.readings.words import quoted
from tocsin.scores.warnings import average_precision, best_f1

DURATIONS_H = (1, 2, 3, 6, 12, 18, 24, 36, 48, 72, 96, 120, 168, 240, 360, 480, 720, 1440)
LEVEL_RATIOS = (0.8, 1.0, 1.5)  # of the rain that the office's rule allows


@dataclass
class Threshold(Method):
    """With `alpha` and `beta` it is the office's own rule, and else they are fitted."""

    alpha: float | None = None
    beta: float | None = None
    shortest_h: float = 1.0
    longest_h: float = 120.0
    takes_forecasts: ClassVar[bool] = True

    @property
    def learns(self) -> bool:
        return self.alpha is None

    def windows(self, network: Network) -> Ints:
        inner = [hours for hours in DURATIONS_H if self.shortest_h < hours < self.longest_h]
        return windows_of(network, (self.shortest_h, *inner, self.longest_h))

    def fit(self, network: Network, labels: Labels, seed: int = 0) -> Self:
        self._check_options()
        if not self.learns:
            if self.longest_h < network.calendar.step_h:
                raise InputError(
                    f"The rule is for up to {self.longest_h:g} h of rain, and the readings are "
                    f"totals of {network.calendar.step_h} h."
                )
            self.rule_ = np.array([self.alpha, self.beta])
            return self
        rows = np.flatnonzero(~np.isnan(labels.struck[:, -1]))
        peaks, struck = self._peaks(network, rows), labels.struck[rows]
        judged = ~np.isnan(struck)
        judged[:, -1] &= ~judged[:, :-1].any()  # by zones, where emergencies have them
        happened, cases = struck[judged] > 0, peaks[:, judged]

        def least_alpha(beta: float) -> Floats:
            return np.asarray((cases / self._allowed(network, 1, beta)[:, None]).max(axis=0))

        betas = np.linspace(0.1, 1, 19)
        beta = max(betas, key=lambda beta: average_precision(happened, least_alpha(beta)))
        self.rule_ = np.array([max(best_f1(happened, least_alpha(beta))[1], 1e-3), beta])
        self.calibration_ = fit_calibration(np.log(self._ratio(network, peaks) + 0.05), struck)
        return self

    def predict(self, network: Network, first: int, stop: int) -> Floats:
        ratio = self._ratio(network, self._peaks(network, np.arange(first, stop)))
        return calibrated(np.log(ratio + 0.05), self.calibration_) if self.learns else ratio

    def cutoffs(self) -> Floats:
        return np.array(LEVEL_RATIOS)

    def blame(self, network: Network, totals: Singles) -> Singles:
        return np.asarray(totals / self._allowed(network, *self.rule_)[:, None, None])

    def describe(self) -> str:
        return "The rule is I = {:.3g} D^-{:.2g}, in mm/h and hours.".format(*self.rule_)

    def _check_options(self) -> None:
        if (self.alpha is None) != (self.beta is None):
            raise InputError("A rule needs both alpha and beta.")
        for name, value in asdict(self).items():
            if value is None and name in ("alpha", "beta"):
                continue
            number = isinstance(value, Real) and not isinstance(value, bool)
            if not (number and 0 <= value < 1e6 and (value > 0 or name == "beta")):
                least = "of 0 or more" if name == "beta" else "above 0"
                raise InputError(
                    f"The option {name} must be a number {least}, not {quoted(value)}."
                )
        if self.shortest_h > self.longest_h:
            raise InputError("A rule needs shortest_h below longest_h.")

    def _allowed(self, network: Network, alpha: float, beta: float) -> Floats:
        """The total in each window that just meets the rule."""
        return alpha * (self.windows(network) * float(network.calendar.step_h)) ** (1 - beta)

    def _peaks(self, network: Network, rows: Ints) -> Singles:
        parts = totals(network, rows, self.windows(network))
        return np.concatenate([zone_maxima(network, found) for _, found in parts], axis=1)

    def _ratio(self, network: Network, peaks: Singles) -> Floats:
        return np.asarray(self.blame(network, peaks).max(axis=0), float)
