"""The paper's protocol: train and test on the same 40 scenarios, with fresh noise."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.pipeline import make_pipeline

from tocsin.dispersion.atlas import Atlas, encode
from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats, Ints
from tocsin.release.placement.planner import Planner
from tocsin.release.placement.radius_margin import RadiusMargin
from tocsin.release.placement.search import Limits, search
from tocsin.release.scenarios import Ensemble, SensorModel
from tocsin.release.trained import (
    BayesLocalizer,
    Features,
    MarkovLocalizer,
    OneClassDetector,
    SvmLocalizer,
    ThresholdDetector,
)
from tocsin.site.city import intersections
from tocsin.studies.release.city import DURATION_S, INTERVAL_S, MASS_KG, ROSE, ROWS, SOURCES, City
from tocsin.studies.release.plan import FALSE_ALARMS, Plan

CROSSINGS = intersections().set_index("id")
AT_SOURCE = CROSSINGS.index.get_indexer(pd.Index(SOURCES))
FORMS = ("max", "mean")
MACHINES = [SvmLocalizer(C=C, width=width) for C, width in ((10, 0.25), (10, 1), (1000, 1))]
THRESHOLD_SHARE, MILD_FALSE_ALARMS = 0.01, 0.125
Row = dict[str, Any]


def by_sensor(form: Features, windows: Singles) -> Floats:
    """[window, sensor, feature]."""
    return form.transform(windows).reshape(*windows.shape[:2], -1)


def flat(features: Floats, sensors: Ints) -> Floats:
    return features[:, sensors].reshape(len(features), -1)


def default_placement(
    ensemble: Ensemble, counts: list[int], seed: int, anemometer: bool, barred: Ints
) -> list[Ints]:
    loss = Planner(ensemble, anemometer=anemometer, seed=seed).ambiguity()
    xy, costs = CROSSINGS[["x_m", "y_m"]].to_numpy(), np.zeros(len(CROSSINGS))
    costs[barred] = 2.0  # over the budget
    limits = (Limits(xy, costs, barred[:0], count, 1.0) for count in counts)
    return [np.array(search(loss, own, 3)) for own in limits]


@dataclass(frozen=True, eq=False)
class Protocol:
    city: City
    simulator: str
    plan: Plan
    seed: int

    @cached_property
    def gas(self) -> Singles:
        """[scenario, intersection, row]. Scenario n has wind n // 5 and source n % 5."""
        winds = ROSE[["wind_from_deg", "wind_speed_m_s"]].to_numpy().T
        return self.city.gas(self.simulator, *winds)

    @cached_property
    def mild(self) -> float:
        """The noise that passes the detection threshold in an eighth of the readings."""
        peaks = self.gas.max(axis=2)
        peaks[np.arange(len(peaks)), np.resize(AT_SOURCE, len(peaks))] = 0
        return float(THRESHOLD_SHARE * np.median(peaks.max(axis=1)) / -ndtri(MILD_FALSE_ALARMS))

    def at(self, noise: float, detects: bool) -> tuple[list[Row], list[Row]]:
        """Rows of localization for each method and count, and if it `detects`, of detection."""
        plan, sensor = self.plan, SensorModel(noise * self.mild)
        rng, every = np.random.default_rng(self.seed), np.arange(len(self.gas))
        shares = ROSE["frequency"].to_numpy().repeat(len(SOURCES)) / len(SOURCES)
        drawn = [np.tile(rng.permutation(every), plan.repeats)]
        drawn += [rng.choice(every, count, p=shares) for count in (plan.tests // 2, plan.tests)]
        train, _, test = windows = [sensor.read(self.gas[own], rng) for own in drawn]
        taught, tuned, true = (own % len(SOURCES) for own in drawn)
        found: list[Row] = []
        seen: list[Row] = []

        def note(method: str, sensors: Ints, named: Ints) -> None:
            row = {"simulator": self.simulator, "noise": noise, "method": method}
            at = " ".join(CROSSINGS.index[sensors])
            found.append(
                row | {"sensors": len(sensors), "accuracy": (named == true).mean(), "at": at}
            )

        for name in FORMS:
            form = Features(name, knee=sensor.limit(ROWS)).fit(train)
            one, two, three = (by_sensor(form, part) for part in windows)
            voted = RadiusMargin(patterns=plan.patterns).fit(one, taught)
            for sensors in map(voted.chosen, plan.counts):
                fitted = (machine.fit(flat(one, sensors), taught) for machine in MACHINES)
                best = max(fitted, key=lambda m: (m.predict(flat(two, sensors)) == tuned).mean())
                note(f"svm-{name}", sensors, best.predict(flat(three, sensors)))
                if name == "max":
                    chain = MarkovLocalizer().fit(
                        train[:, sensors], taught, drawn[0] // len(SOURCES)
                    )
                    note("markov", sensors, chain.predict(test[:, sensors]))
                    seen += (
                        self._detection(noise, test[:, sensors] / sensor.noise) if detects else []
                    )
        ensemble = replace(self._ensemble, sensor=sensor)
        for sensors in default_placement(ensemble, list(plan.counts), self.seed, False, every[:0]):
            rule = BayesLocalizer(sensor.noise, 1.0, 0.0).fit(
                self.gas[:, sensors], every % len(SOURCES)
            )
            note("bayes", sensors, rule.predict(test[:, sensors]))
        return found, seen

    def _detection(self, noise: float, windows: Singles) -> list[Row]:
        """`windows` are in units of the noise."""
        facts = {"simulator": self.simulator, "noise": noise, "sensors": windows.shape[1]}
        return [
            facts
            | {
                "method": name,
                "detected": (detector.predict(windows) < 0).mean(),
                "false_alarms": rate,
            }
            for name, detector, rate in detectors(windows.shape[1], self.plan.quiet // 2, self.seed)
        ]

    @cached_property
    def _ensemble(self) -> Ensemble:
        """For placement, with the moments of this simulator's own records in the stronger wind."""
        usual, speed = self.city.ensemble, ROSE["wind_speed_m_s"].max()
        directions = np.unique(ROSE["wind_from_deg"])
        gas = self.gas.reshape(len(directions), -1, len(SOURCES), *self.gas.shape[1:])[:, -1]
        weights = gas.astype(float) + 1e-30
        times = (np.arange(ROWS) + 0.5) * INTERVAL_S - DURATION_S / 2
        delay, squared = (weights @ times**k / weights.sum(axis=3) for k in (1, 2))
        spread = np.sqrt((squared - delay**2 - DURATION_S**2 / 12).clip(1))
        gain = weights.sum(axis=3) * INTERVAL_S * usual.unit_kg_m3 / MASS_KG
        codes = encode(gain * speed, delay.clip(1) * speed, spread * speed)
        atlas = Atlas(usual.atlas.sensors, directions, usual.atlas.points, codes)
        return replace(usual, atlas=atlas, model_error=0.0)


@cache
def detectors(sensors: int, quiet: int, seed: int) -> list[tuple[str, Any, float]]:
    """For white noise of 1. Each is named, and has its false-alarm rate on fresh windows."""
    rng = np.random.default_rng([seed, sensors])
    train, test = (SensorModel(1.0).quiet((quiet, sensors, ROWS), rng) for _ in range(2))
    made = {
        f"one-class-{name}": make_pipeline(Features(name), OneClassDetector(FALSE_ALARMS))
        for name in FORMS
    }
    made["threshold"] = ThresholdDetector(FALSE_ALARMS)
    return [(name, own.fit(train), (own.predict(test) < 0).mean()) for name, own in made.items()]
