"""The default's loss: how far off a localizer would be, on scenarios from a model that is wrong.

A hypothesis is a source, a wind and a rate. Each sensor's highest reading weighs it, with Student's
tails. A scenario's loss is what its weighted hypotheses cost, or 1 if no sensor sees it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats, Ints
from tocsin.release.placement import ambiguity_kernel as kernel
from tocsin.release.scenarios import Ensemble, Scenarios
from tocsin.release.scenarios.ensemble import GAIN_ERROR, VEER_DEG, middle, sector_deg
from tocsin.release.scenarios.sensor import SIGMAS

SPEEDS, RATE_STEP = 3, 0.75
VEERS = np.array([-1.6, -0.7, 0.0, 0.7, 1.6])  # in standard deviations
VEER_SHARES = np.array([0.13, 0.24, 0.26, 0.24, 0.13])
WRONG = 0.8  # the most that a wrong place costs, where a miss costs 1
NEAR = 0.15  # of the sources' extent: so far off is half as bad as very far


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Highest readings [wind, source, sensor] at a middling rate, over the sensors' noise."""

    ensemble: Ensemble
    anemometer: bool
    speeds: Floats
    rates: Floats  # factors
    peaks: Singles

    @classmethod
    def of(cls, ensemble: Ensemble, anemometer: bool, sources: int) -> Self:
        """For the first so many sources. The winds are each speed in each of the directions."""
        rose, directions = ensemble.rose, ensemble.atlas.from_deg
        speeds = np.unique(rose.speed_m_s)
        if len(speeds) > SPEEDS:
            shares = (np.arange(SPEEDS) + 0.5) / SPEEDS
            speeds = np.quantile(
                rose.speed_m_s, shares, weights=rose.frequency, method="inverted_cdf"
            )
        every = ensemble.every(np.tile(directions, len(speeds)), speeds.repeat(len(directions)))
        peaks = every[every.source[:, 0] < sources].peaks()[0] * (SIGMAS / ensemble.limit)
        peaks[peaks < 1e-3] = 0
        span = np.log(ensemble.rate_kg_h[1] / middle(ensemble.rate_kg_h))
        count = int(np.clip(np.ceil(2 * span / RATE_STEP), 1, 15))
        rates = np.exp(span * ((2 * np.arange(count) + 1) / count - 1))
        return cls(ensemble, anemometer, speeds, rates, peaks.reshape(-1, sources, peaks.shape[1]))

    def __len__(self) -> int:
        """For one scenario."""
        return int(self.winds(np.zeros(1), np.ones(1))[0].size * len(self.rates) * self.sources)

    @property
    def sources(self) -> int:
        return int(self.peaks.shape[1])

    def winds(self, from_deg: Floats, speed_m_s: Floats) -> tuple[Ints, Floats]:
        """[scenario, wind]: which winds it may have had, and how likely each is."""
        ensemble, directions = self.ensemble, self.ensemble.atlas.from_deg
        rose, error = ensemble.rose, ensemble.model_error
        if self.anemometer:
            veers, shares = (VEERS, VEER_SHARES) if error else (np.zeros(1), np.ones(1))
            winds = self._nearest(from_deg[:, None] + error * VEER_DEG * veers, speed_m_s[:, None])
            return winds, np.tile(shares, (len(winds), 1))
        spread = np.hypot(error * VEER_DEG, sector_deg(rose) / np.sqrt(12))
        near = self._nearest(rose.from_deg[:, None] + spread * VEERS, rose.speed_m_s[:, None])
        weights = np.outer(rose.frequency, VEER_SHARES)
        shares = np.bincount(near.ravel(), weights.ravel(), len(directions) * len(self.speeds))
        winds = np.flatnonzero(shares)
        return np.tile(winds, (len(from_deg), 1)), np.tile(shares[winds], (len(from_deg), 1))

    def _nearest(self, from_deg: Floats, speed_m_s: Floats) -> Ints:
        directions = self.ensemble.atlas.from_deg
        turn = np.abs((from_deg[..., None] - directions + 180) % 360 - 180).argmin(axis=-1)
        speed = np.abs(np.log(speed_m_s[..., None] / self.speeds)).argmin(axis=-1)
        return np.asarray(speed * len(directions) + turn)


class Ambiguity:
    """`listed` sources are to be named. Otherwise they are samples of a whole area.

    Where it is `redundant`, half of the scenarios lose the sensor that reads them best.
    """

    def __init__(
        self,
        hypotheses: Hypotheses,
        scenarios: Scenarios,
        listed: bool,
        rng: np.random.Generator,
        redundant: bool = False,
    ) -> None:
        own, sources = scenarios.ensemble, hypotheses.sources
        self.scenarios, (peaks, self.first) = scenarios, scenarios.peaks()
        seen = peaks >= own.limit
        readings = peaks * (SIGMAS / own.limit) + rng.standard_normal(peaks.shape, np.float32)
        readings = np.where(seen, readings.clip(SIGMAS), readings.clip(0, 0.99 * SIGMAS))
        readings *= seen | (own.sensor.detection_limit < own.limit)
        off = rng.random(peaks.shape, np.float32) < own.sensor.dropout
        readings[off], self.first[off] = -1, own.rows

        xy, true = own.atlas.points[:, :2], scenarios.source
        self._places = xy[:sources]
        apart = np.linalg.norm(xy[true][:, :, None] - self._places, axis=3)
        apart[true < 0] = np.inf
        self._apart = apart = apart.min(axis=1)
        self._is_true = is_true = (true[:, :, None] == np.arange(sources)).any(axis=1)
        far = apart / (apart + NEAR * np.hypot(*np.ptp(self._places, axis=0)) + 1e-9)
        winds, shares = hypotheses.winds(scenarios.from_deg, scenarios.speed_m_s)
        faster = hypotheses.speeds[winds[:, 0] // len(own.atlas.from_deg)] / scenarios.speed_m_s
        self._listed, self._peaks = listed, hypotheses.peaks
        grain = 0.1 if len(hypotheses.rates) == 1 else RATE_STEP / 2
        self._cases = kernel.Cases(
            readings=readings,
            winds=winds,
            shares=shares.astype(np.float32),
            scale=faster if hypotheses.anemometer and own.atlas.scales else np.ones(len(faster)),
            rates=hypotheses.rates,
            # A leak that is on no list is never just at one of the sampled places.
            prior=(~is_true | listed).astype(np.float32),
            cost=(WRONG * ((far + ~is_true) / 2 if listed else far)).astype(np.float32),
            loses=redundant & (np.arange(len(scenarios)) % 2 == 1),
            draws=rng.random(len(scenarios)),
            error=np.float32(np.hypot(GAIN_ERROR * own.model_error, grain)),
        )

    def screen(self, chosen: Ints) -> Floats:
        sums = kernel.screen(self._cases, self._peaks, self._at(chosen), chosen)
        return np.asarray(sums.sum(axis=0) / len(self.scenarios))

    def added(self, chosen: Ints, candidates: Ints) -> Floats:
        both = np.r_[chosen, candidates].astype(np.int64)
        losses = kernel.added(self._cases, self._at(both), both, len(chosen))
        return np.asarray(losses.mean(axis=0))

    def located(self, chosen: Ints) -> tuple[Ints, np.typing.NDArray[np.bool_], Floats]:
        """For each scenario: the place that is named, whether it is right, and how far off."""
        chances = kernel.posteriors(self._cases, self._at(chosen), chosen)
        chances /= chances.sum(axis=1, keepdims=True)
        named, each = chances.argmax(axis=1), np.arange(len(chances))
        if self._listed:
            return named, self._is_true[each, named], self._apart[each, named]
        # The mean of the places near the one of least expected distance.
        between = np.linalg.norm(self._places[:, None] - self._places, axis=2)
        expected = chances @ between
        named = expected.argmin(axis=1)
        chances *= between[named] <= 2 * expected[each, named, None]
        estimate = chances @ self._places / chances.sum(axis=1, keepdims=True)
        true = self.scenarios.source
        off = np.linalg.norm(
            self.scenarios.ensemble.atlas.points[true, :2] - estimate[:, None], axis=2
        )
        return named, self._is_true[each, named], np.where(true < 0, np.inf, off).min(axis=1)

    def _at(self, sensors: Ints) -> Singles:
        """[sensor, wind, source]."""
        return np.ascontiguousarray(self._peaks[:, :, sensors].transpose(2, 0, 1))
