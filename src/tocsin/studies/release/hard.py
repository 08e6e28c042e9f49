"""Train on particles, and test on the lattice's own gas, in winds that training has not had.

The rate and the start are unknown, and no sensor stands at a source. The paper's methods learn
from the particles as they are, and stand where R^2 W^2 puts them. When they are helped, they may
also have the default's placements, and learn from the model errors that it allows for.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats, Ints
from tocsin.readings.wind import WindRose
from tocsin.release.placement.radius_margin import RadiusMargin
from tocsin.release.scenarios import Ensemble, SensorModel
from tocsin.release.trained import BayesLocalizer, Features, MatchedDetector, SvmLocalizer
from tocsin.studies.release.city import INTERVAL_S, RATE_KG_H, ROWS, SOURCES, City
from tocsin.studies.release.plan import FALSE_ALARMS, SENSORS, Plan
from tocsin.studies.release.protocol import (
    AT_SOURCE,
    CROSSINGS,
    Row,
    by_sensor,
    default_placement,
    detectors,
)

RATE_FACTOR, LATEST_S, VANE_DEG = 10.0, 300.0, 5.0
SPEEDS = (5.0, 3.0)  # of the test's directions in turn; training has speeds around them
ALLOWED = np.setdiff1d(np.arange(len(CROSSINGS)), AT_SOURCE)
GRID = list(product(("max", "mean", "blocks"), (3.0, 30.0), (0.25, 1.0)))  # features, C, width
RESAMPLES = 2000
BAYES = {"bayes with wind": True, "bayes": False}  # whether it has the anemometer
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class HardTest:
    city: City
    mild: float  # the paper's noise, for the lattice
    plan: Plan
    seed: int
    _placed: dict[tuple[float, str], Ints] = field(default_factory=dict, init=False)

    @cached_property
    def winds(self) -> Floats:
        """[wind, (from_deg, speed)]. No direction is one of the particles'."""
        directions = 22.5 + 360 * np.arange(self.plan.unseen) / self.plan.unseen
        return np.column_stack([directions, np.resize(SPEEDS, len(directions))])

    @cached_property
    def plumes(self) -> Ints:
        """For each test window, its wind times 5, plus its source."""
        return np.arange(self.plan.tests) % (len(self.winds) * len(SOURCES))

    @cached_property
    def vane(self) -> Floats:
        winds = self.winds[self.plumes // len(SOURCES)]
        return np.asarray(winds + self._rng(0).normal(0, [VANE_DEG, 0], winds.shape))

    @cached_property
    def gas(self) -> Singles:
        rng, gas = self._rng(1), self.city.gas("lattice", *self.winds.T)[self.plumes]
        gas *= RATE_FACTOR ** rng.uniform(-1, 1, (len(gas), 1, 1))
        rows = np.arange(ROWS) - rng.integers(round(LATEST_S / INTERVAL_S), size=(len(gas), 1, 1))
        return np.asarray(np.take_along_axis(gas, rows.clip(0), 2) * (rows >= 0))

    def ensemble(self, noise: float) -> Ensemble:
        rose = WindRose.uniform()
        return replace(
            self.city.ensemble,
            rose=replace(rose, speed_m_s=np.resize([2.7, 3.9, 5.3], len(rose.frequency))),
            sensor=SensorModel(noise * self.mild),
            rate_kg_h=(RATE_KG_H / RATE_FACTOR, RATE_KG_H * RATE_FACTOR),
            start_s=(0.0, LATEST_S),
        )

    def readings(self, noise: float) -> Singles:
        return SensorModel(noise * self.mild).read(self.gas.copy(), self._rng(2))

    def placed(self, noise: float, method: str) -> Ints:
        """For `svm` by R^2 W^2, and for the `BAYES` methods by the default."""
        if (noise, method) not in self._placed:
            own = self.ensemble(noise)
            self._placed[noise, method] = (
                default_placement(own, [SENSORS], self.seed, BAYES[method], AT_SOURCE)[0]
                if method in BAYES
                else self._voted(replace(own, model_error=0.0))
            )
        return self._placed[noise, method]

    def localization(self, noise: float) -> list[Row]:
        own, test, true = self.ensemble(noise), self.readings(noise), self.plumes % len(SOURCES)
        networks, rows = [self.placed(noise, method) for method in ("svm", *BAYES)], []
        rivals = {
            "svm": self._svm(replace(own, model_error=0.0), test, networks[:1]),
            "svm, helped": self._svm(own, test, networks),
        }
        rival = rivals["svm"][2] != true
        for method, (settings, sensors, named) in rivals.items():
            rows.append(self._row(noise, method, sensors, named != true, rival, settings))
        exact = replace(own, rate_kg_h=(RATE_KG_H,) * 2, model_error=0.0)
        scenarios = exact.draw(self.plan.templates, self._rng(3))
        winds = np.column_stack([scenarios.from_deg, scenarios.speed_m_s])
        for method, anemometer in BAYES.items():
            sensors = self.placed(noise, method)
            rule = BayesLocalizer(own.sensor.noise, RATE_FACTOR)
            rule.fit(scenarios.gas(sensors), scenarios.source[:, 0], winds)
            wrong = rule.predict(test[:, sensors], self.vane if anemometer else None) != true
            rows.append(self._row(noise, method, sensors, wrong, rival))
        return rows

    def detection(self, noise: float) -> list[Row]:
        """The one-class SVM has whichever features do best on the particles' gas."""
        own, rng = self.ensemble(noise), self._rng(4)
        scenarios, placed = own.draw(self.plan.scenarios, rng), self.placed(noise, "bayes")
        test, tune = (
            part / own.sensor.noise for part in (self.readings(noise), scenarios.readings())
        )
        *rivals, _ = detectors(SENSORS, self.plan.quiet, self.seed)
        voted, tried = self.placed(noise, "svm"), []
        for method, networks in {
            "one-class": [voted],
            "one-class, helped": [voted, placed],
        }.items():
            (name, rival, rate), sensors = max(
                product(rivals, networks),
                key=lambda pair: (pair[0][1].predict(tune[:, pair[1]]) < 0).mean(),
            )
            tried.append((method, sensors, rival.predict(test[:, sensors]) > 0, name, rate))
        train, fresh = (SensorModel(1.0).quiet((self.plan.quiet, SENSORS, ROWS), rng) for _ in "ab")
        ours = MatchedDetector(scenarios.gas(placed), FALSE_ALARMS).fit(train)
        missed, rate = ours.predict(test[:, placed]) > 0, (ours.predict(fresh) < 0).mean()
        tried.append(("matched", placed, missed, "", rate))
        return [
            self._row(noise, method, sensors, missed, tried[0][2], name) | {"false_alarms": rate}
            for method, sensors, missed, name, rate in tried
        ]

    def _voted(self, own: Ensemble) -> Ints:
        voted = RadiusMargin(SENSORS, patterns=2 * self.plan.patterns)
        scenarios = own.draw(voted.patterns * len(SOURCES), self._rng(5))
        windows = scenarios.readings(ALLOWED)
        form = Features("max", knee=own.limit).fit(windows)
        return np.asarray(ALLOWED[voted.fit(by_sensor(form, windows), scenarios.labels).chosen()])

    def _svm(self, own: Ensemble, test: Singles, networks: list[Ints]) -> tuple[str, Ints, Ints]:
        """With the sensors, features and constants that do best on further particle scenarios."""
        train, tune = (own.draw(self.plan.scenarios // k, self._rng(5 + k)) for k in (1, 2))
        tried = []
        for sensors in {tuple(sorted(network)): network for network in networks}.values():
            windows = train.readings(sensors, 1), tune.readings(sensors, 2), test[:, sensors]
            for name, C, width in GRID:
                form = Features(name, knee=own.limit).fit(windows[0])
                one, two, three = map(form.transform, windows)
                machine = SvmLocalizer(C=C, width=width).fit(one, train.source[:, 0])
                score = (machine.predict(two) == tune.source[:, 0]).mean()
                settings = f"features {name}, C {C:g}, width {width:g}"
                tried.append((score, settings, sensors, machine.predict(three)))
        return max(tried, key=lambda one: one[0])[1:]

    def _row(
        self,
        noise: float,
        method: str,
        sensors: Ints,
        wrong: Flags,
        rival: Flags,
        settings: str = "",
    ) -> Row:
        """With 95% intervals from resampling whole plumes, the same ones for every method."""
        ours, theirs = (
            np.bincount(self.plumes, flags) / np.bincount(self.plumes) for flags in (wrong, rival)
        )
        drawn = self._rng(9).integers(len(ours), size=(RESAMPLES, len(ours)))
        errors, against = ours[drawn].mean(axis=1), theirs[drawn].mean(axis=1)
        row: Row = {"noise": noise, "method": method}
        for name, value, draws in (
            ("errors", ours.mean(), errors),
            ("ratio", ours.mean() / max(theirs.mean(), 1e-9), errors / against.clip(1e-9)),
        ):
            low, high = np.quantile(draws, [0.025, 0.975])
            row |= {name: value, f"{name}_low": low, f"{name}_high": high}
        return row | {"at": " ".join(CROSSINGS.index[sensors]), "settings": settings}

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])
