"""How well a hypothesis explains an event's readings, when the model is known to be wrong.

Concentrations fluctuate like a gamma variable, so readings and signal are compared by their cube
roots (Wilson and Hilferty 1931), flattened below the noise. The size of the model's error is not
assumed. Integrating it out leaves a Student-t form,

    ln L = -(N / 2) ln(misfit + floor),

where the misfit is the share of the readings' sum of squares that is left unexplained, and N counts
independent values. The rate is not searched for: it is what matches the mass that was seen.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.response import Floats
from tocsin.readings.wind import WindRose
from tocsin.release.evidence import BLOCK_S, Evidence
from tocsin.release.prior import places

Singles = NDArray[np.float32]

MISFIT_FLOOR = 0.02  # a closer fit than this is luck
MAX_INDEPENDENT = 90
RATE_SPREAD = 3.0  # of the prior on ln(rate)
SECTORS = 36
TURNS_DEG = np.array([4.0, 20.0])  # between blocks, in a steady and in a wandering wind


class Likelihood(ABC):
    """Works in units of the event's usual concentration, which keeps float32 in range."""

    rate_error: float  # standard deviation of ln(rate) that no hypothesis accounts for

    def __init__(self, evidence: Evidence, radius_m: float) -> None:
        self.evidence = evidence
        self.present = np.isfinite(evidence.excess)
        excess, noise = evidence.excess[self.present], evidence.noise[self.present]
        self.signal = excess > 3 * noise
        raised = excess[self.signal] if self.signal.any() else np.hypot(excess, noise)
        self.level = float((raised**2).sum() / raised.sum())
        self.observed = (excess / self.level).astype(np.float32)
        self.knee = np.hypot(2 * noise / self.level, 0.02).astype(np.float32)
        self.target = flatten(self.observed.clip(0), self.knee)
        self.total = max(float((self.target**2).sum()), 1e-9)
        clear = self.observed[self.signal] ** 2
        values = 0.5 + (clear / (clear + 4 * self.knee[self.signal] ** 2)).sum()
        values *= min(evidence.length_s / BLOCK_S, 1.0)
        self.independent = 2 + 1 / (1 / float(values) + 1 / MAX_INDEPENDENT)
        # The prior on the rate centres on a direct hit from across the site, in a 3 m/s wind.
        self.per_unit = 1 / (self.level * evidence.unit_mass)
        self.usual_rate = 3 * 2 * np.pi * (0.06 * radius_m) ** 2 / self.per_unit.mean()

    @abstractmethod
    def __call__(self, hypotheses: Floats) -> Floats:
        """ln L of each hypothesis."""

    @abstractmethod
    def fit(self, hypotheses: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A rate in kg/s and the misfit, for each hypothesis."""

    def uniform_misfit(self) -> float:
        """The misfit of a rise that every sensor shares, as from a distant source."""
        if np.median(self.present.sum(axis=1)) < 3:
            return np.inf
        block = np.nonzero(self.present)[0]
        shared = pd.Series(self.observed.clip(0)).groupby(block).transform("median").to_numpy()
        return float(((flatten(shared, self.knee) - self.target) ** 2).sum() / self.total)

    def rate_prior(self, rate: Floats) -> Floats:
        return np.asarray(-0.5 * (np.log(rate / self.usual_rate) / RATE_SPREAD) ** 2)


def flatten(values: Singles, knee: Singles) -> Singles:
    return np.asarray(np.cbrt(np.sqrt(values * values + knee * knee)) - np.cbrt(knee))


class KnownWind(Likelihood):
    rate_error = 0.3
    _kept: tuple[Floats, Singles] | None = None

    def keep(self, hypotheses: Floats) -> None:
        """Remember the signals of a sample that will be judged more than once."""
        self._kept = hypotheses, self.signals(hypotheses)

    def signals(self, hypotheses: Floats) -> Singles:
        """[hypothesis, reading], at the usual rate."""
        if self._kept and hypotheses is self._kept[0]:
            return self._kept[1]
        evidence = self.evidence
        assert evidence.response is not None
        spots = places(hypotheses, *evidence.emitting)
        signal = evidence.response.signal(spots, None, evidence.rows - evidence.origin)
        scale = (self.per_unit * self.usual_rate).astype(np.float32)
        return np.asarray((signal * scale[:, None])[:, self.present])

    def match(self, parts: Sequence[Singles]) -> tuple[list[Singles], Floats]:
        """Factors [hypothesis, 1] on the signals of each source, and the misfit.

        Each source takes its share of every reading that stands out or that it should have raised.
        """
        seen = max(float(self.observed[self.signal].sum()), 1.0) / len(parts)
        factors = [seen / (part.sum(axis=1, keepdims=True) + np.float32(1e-9)) for part in parts]
        for _ in range(2 if len(parts) == 1 else 6):
            shares = [factor * part for factor, part in zip(factors, parts, strict=True)]
            model = sum(shares[1:], shares[0]) + np.float32(1e-12)
            weight = model / (model + self.knee * ~self.signal)
            for k, part in enumerate(parts):
                claimed = weight * self.observed
                if len(parts) > 1:
                    claimed = claimed * shares[k] / model
                claimed = np.maximum(claimed.sum(axis=1, keepdims=True), 1e-3 * seen)
                factors[k] = claimed / ((weight * part).sum(axis=1, keepdims=True) + 1e-9)
        model = sum(
            (f * p for f, p in zip(factors[1:], parts[1:], strict=True)), factors[0] * parts[0]
        )
        residual = flatten(model, self.knee) - self.target
        return factors, (residual * residual).sum(axis=1, dtype=float) / self.total

    def score(self, misfit: Floats) -> Floats:
        return np.asarray(-self.independent / 2 * np.log(misfit + MISFIT_FLOOR))

    def __call__(self, hypotheses: Floats) -> Floats:
        return self.judge(*self.fit(hypotheses))

    def together(self, parts: Sequence[Singles]) -> Floats:
        """ln L of several sources at once, from their signals."""
        factors, misfit = self.match(parts)
        rates = self.usual_rate * np.hstack(factors).astype(float)
        return np.asarray(self.score(misfit) + self.rate_prior(rates).sum(axis=1))

    def judge(self, rate: Floats, misfit: Floats) -> Floats:
        return self.score(misfit) + self.rate_prior(rate)

    def fit(
        self, hypotheses: Floats, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        factors, misfit = self.match([self.signals(hypotheses)])
        return self.usual_rate * factors[0][:, 0].astype(float), misfit


class UnknownWind(Likelihood):
    """Sums over the rate and over a wind direction that wanders through the rose."""

    rate_error = 0.6  # the speed and the stability are unknown too
    FACTORS = 2.0 ** np.arange(-1, 7, dtype=np.float32)  # on the least rate that could do
    BLOCKS = 24
    MISFIT = 0.25  # with a direction to spare in each block, the error's size must be assumed

    def __init__(
        self, evidence: Evidence, radius_m: float, dispersion: Dispersion, rose: WindRose
    ) -> None:
        super().__init__(evidence, radius_m)
        directions = np.arange(SECTORS) * 360 / SECTORS
        apart = (directions[:, None] - rose.from_deg + 180) % 360 - 180
        # Smoothed, since a rose may have wider sectors, and never zero, since it is only a sample.
        weights = (np.exp(-0.5 * (apart / 12) ** 2) + 1e-3) * rose.frequency
        self._frequency = weights.sum(axis=1) / weights.sum()
        speed = np.exp(weights @ np.log(rose.speed_m_s) / weights.sum(axis=1))
        self._response = dispersion.steady(directions, speed, evidence.sensors)
        turn = (directions[:, None] - directions + 180) % 360 - 180
        steps = np.exp(-0.5 * (turn / TURNS_DEG[:, None, None]) ** 2) + 1e-3
        steps *= np.sqrt(self._frequency)
        self._steps = (steps / steps.sum(axis=2, keepdims=True)).astype(np.float32)

        blocks = np.unique(np.linspace(0, len(self.present) - 1, self.BLOCKS).round().astype(int))
        blocks = np.union1d(blocks, np.nonzero(self.present)[0][self.observed.argmax()])
        knees, targets = np.full(self.present.shape, np.nan), np.zeros(self.present.shape)
        knees[self.present], targets[self.present] = self.knee, self.target
        self._knee = np.nanmedian(knees, axis=0).astype(np.float32)
        self._targets = targets[blocks].astype(np.float32)
        self._seen = self.present[blocks].astype(np.float32)
        self._total = max(float((self._targets**2).sum()), 1e-9)
        self._peak = max(float(self.observed.max()), 1.0)

    def _table(self, hypotheses: Floats) -> tuple[Floats, Floats, Floats]:
        """Rate, ln L and least misfit, each [hypothesis, factor]."""
        signal = self._response.signal(places(hypotheses))[:, 1:]
        strongest = signal.max(axis=(1, 2)) + np.float32(1e-20)
        shape = signal * (self._peak / strongest)[:, None, None]
        model = flatten(shape[:, None] * self.FACTORS[:, None, None], self._knee)
        model = model.reshape(-1, model.shape[-1])
        squares = self._seen @ (model * model).T - 2 * self._targets @ model.T
        squares += (self._targets**2).sum(axis=1, keepdims=True)
        misfits = squares.reshape(len(self._seen), -1, SECTORS) / np.float32(self._total)
        best = misfits.min(axis=2)
        sharpness = self.independent / 2 / self.MISFIT
        chances = np.exp(np.maximum((best[..., None] - misfits) * np.float32(sharpness), -30))
        paths = np.zeros((len(TURNS_DEG), best.shape[1]))
        belief = np.tile(self._frequency.astype(np.float32), (len(TURNS_DEG), 1, 1))
        for chance in chances:  # the forward algorithm of a hidden Markov model
            belief = belief * chance
            total = belief.sum(axis=2)
            paths += np.log(total)
            belief = (belief / total[..., None]) @ self._steps
        log_l = np.logaddexp.reduce(paths, axis=0) - sharpness * best.sum(axis=0)
        rate = np.outer(self._peak / strongest / self.per_unit.mean(), self.FACTORS)
        log_l = log_l.reshape(rate.shape) + self.rate_prior(rate)
        return rate, log_l, best.sum(axis=0).reshape(rate.shape)

    def __call__(self, hypotheses: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self._table(hypotheses)[1], axis=1))

    def fit(self, hypotheses: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        rate, log_l, misfit = self._table(hypotheses)
        drawn = np.arange(len(rate)), (log_l + rng.gumbel(size=log_l.shape)).argmax(axis=1)
        return rate[drawn], misfit[drawn]
