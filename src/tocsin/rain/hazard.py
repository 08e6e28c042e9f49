"""The default method: a hazard at every gauge, added up over zones.

One curve, fitted to all gauges at once, gives the chance of an emergency near a gauge from its rain
over several durations. Each gauge adds its own susceptibility. A second, small regression turns
each zone's sum into a probability, since emergencies come in clusters. No slope is negative, so
more rain never lowers a warning.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from tocsin.rain.logistic import fit_by_zone, fit_logistic, predict_by_zone
from tocsin.rain.method import Method
from tocsin.rain.network import Labels, Network
from tocsin.rain.totals import totals, windows_of, zone_maxima
from tocsin.readings.rainfall import Singles
from tocsin.readings.tables import Floats
from tocsin.readings.times import Ints

WINDOWS_H = (1, 2, 3, 6, 12, 24, 48, 72, 120, 240, 480, 960, 2160)
KNEE_MM = 5.0  # in a day; above it the odds grow as a power of the rain
QUIET_CASES = 40_000  # of a gauge in an interval, drawn to stand for all
QUIET_ROWS = 4000
HALF_LIFE_YEARS = 3  # of a year's weight in the calibration, since recording habits change


@dataclass
class Hazard(Method):
    takes_forecasts: ClassVar[bool] = True

    def windows(self, network: Network) -> Ints:
        return windows_of(network, WINDOWS_H)

    def fit(self, network: Network, labels: Labels, seed: int = 0) -> Self:
        rng = np.random.default_rng(seed)
        self.normal_ = _normal_rain(network)
        rows, weights = _draw_rows(network, labels, rng)
        parts = totals(network, rows, self.windows(network), self.normal_)
        rain = np.concatenate([self._features(network, found) for _, found in parts], axis=1)
        at, gauge, zones = _attributed(network, labels, rows, rain)

        struck = np.zeros(rain.shape[1:], bool)
        struck[at, gauge] = True
        interest = (0.2 + rain[: self._bursts(network)].max(axis=0)) ** 2 * weights[:, None]
        chance = np.where(struck, 1, QUIET_CASES * interest / interest.sum()).clip(max=1)
        case = np.nonzero(rng.random(chance.shape) < chance)
        cases = rain[:, case[0], case[1]].T.astype(float), struck[case]
        self.slopes_, self.susceptibility_, _ = fit_logistic(
            *cases, weights[case[0]] / chance[case], case[1], len(network.gauges), ridge=5.0
        )

        # Where the emergencies near each gauge fell; two made-up ones fall in the gauge's own zone.
        counts = 2.0 * network.members
        distinct = np.unique(np.column_stack([at, gauge, zones]), axis=0)
        np.add.at(counts, distinct[:, 1], distinct[:, 2:])
        self.shares_ = counts / counts[:, -1:]

        evidence = self._evidence(network, rain)
        recent = 0.5 ** ((rows[-1] - rows) / network.calendar.steps(HALF_LIFE_YEARS * 8766))
        weights = weights * recent / np.average(recent, weights=weights)
        priors = {"ridge": 3.0, "group_ridge": 2.0, "towards": np.arange(len(evidence)) == 0}
        self.link_ = fit_by_zone(evidence, labels.struck[rows], weights, capped=True, **priors)
        return self

    def predict(self, network: Network, first: int, stop: int) -> Floats:
        result = np.empty((stop - first, len(network.zones)))
        rows = np.arange(first, stop)
        for part, found in totals(network, rows, self.windows(network), self.normal_):
            evidence = self._evidence(network, self._features(network, found))
            result[part] = predict_by_zone(evidence, self.link_)
        return result

    def blame(self, network: Network, totals: Singles) -> Singles:
        usual = np.outer(self.windows(network), self.normal_)[:, None].astype(np.float32)
        rain = self._features(network, totals)
        pushes = (self.slopes_[:, None, None] + 1e-3) * (rain - self._features(network, usual))
        pushes = pushes.clip(0)
        return np.asarray(self._hazard(rain) * pushes / pushes.max(axis=0).clip(1e-9))

    def _features(self, network: Network, totals: Singles) -> Singles:
        """Half of the difference between gauges' climates is taken out: wet slopes adapt."""
        days = self.windows(network) * network.calendar.step_h / 24
        knees = KNEE_MM * np.sqrt(np.outer(days, self.normal_ / self.normal_.mean()))
        return np.asarray(np.log1p(totals / knees[:, None].astype(np.float32)))

    def _bursts(self, network: Network) -> int:
        """How many of the windows are a day or less."""
        return int(np.sum(self.windows(network) * network.calendar.step_h <= 24))

    def _hazard(self, rain: Singles) -> Floats:
        logit = np.tensordot(self.slopes_, rain, 1) + self.susceptibility_
        return np.asarray(expit(logit))

    def _evidence(self, network: Network, rain: Singles) -> Floats:
        """[feature, row, zone]: the hazards' sum, their worst spots, and the heaviest bursts."""
        hazard = self._hazard(rain)
        sums = [np.log(hazard**power @ self.shares_ + 1e-60) / power for power in (1, 3)]
        return np.concatenate([sums, zone_maxima(network, rain[: self._bursts(network)])])


def _normal_rain(network: Network) -> Floats:
    """Each gauge's mean in an interval, kept near the network's."""
    means = network.rain.sum(axis=0, dtype=float) / max(network.seen[:, -1].sum(), 1) + 1e-4
    return np.asarray(means.clip(means.mean() / 4, means.mean() * 4))


def _draw_rows(network: Network, labels: Labels, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Every row with an emergency, and a draw of the others that favours wet ones, with weights."""
    rows = np.flatnonzero(~np.isnan(labels.struck[:, -1]))
    if len(rows) <= QUIET_ROWS:
        return rows, np.ones(len(rows))
    wettest = np.convolve(network.rain.max(axis=1), 0.7 ** np.arange(12))[rows]
    interest = np.sqrt(wettest + 0.1 * wettest.mean() + 1e-6)
    chance = np.maximum(QUIET_ROWS * interest / interest.sum(), labels.struck[rows, -1]).clip(max=1)
    drawn = rng.random(len(rows)) < chance
    return rows[drawn], 1 / chance[drawn]


def _attributed(
    network: Network, labels: Labels, rows: Ints, rain: Singles
) -> tuple[Ints, Ints, Ints]:
    """For each emergency, its place in `rows`, its gauge and its zones.

    The gauge is the nearest. An emergency with no position goes to the wettest gauge of its zone,
    unless another in the same interval has a position.
    """
    kept = np.isin(labels.rows, rows)
    at, xy, zones = rows.searchsorted(labels.rows[kept]), labels.xy[kept], labels.zones[kept]
    known = np.flatnonzero(~np.isnan(network.xy[:, 0]))
    placed = ~np.isnan(xy[:, 0]) & bool(len(known))
    gauge = np.zeros(len(at), np.int64)
    if placed.any():
        gauge[placed] = known[KDTree(network.xy[known]).query(xy[placed])[1]]
    guessed = ~np.isin(at, at[placed])
    named = zones[guessed, :-1]
    allowed = named @ network.members[:, :-1].T | ~named.any(axis=1, keepdims=True)
    gauge[guessed] = np.where(allowed, rain[:3].sum(axis=0)[at[guessed]], -1).argmax(axis=1)
    zones[guessed] |= network.members[gauge[guessed]] & ~named.any(axis=1, keepdims=True)
    used = placed | guessed
    return at[used], gauge[used], zones[used].astype(np.int64)
