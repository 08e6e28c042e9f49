"""Fitting a gas model on scenarios."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tocsin.dispersion.models import Responses, model_for
from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.grid import SHORTEST_S
from tocsin.release.excess import Excess
from tocsin.release.scenarios import Ensemble, Scenarios
from tocsin.release.scenarios.ensemble import middle
from tocsin.release.scenarios.of_site import ensemble_of, model_at, sources_of
from tocsin.release.trained.bayes import BayesLocalizer
from tocsin.release.trained.features import Features
from tocsin.release.trained.markov import MarkovLocalizer
from tocsin.release.trained.model import DETECTORS, LOCALIZERS, GasModel, options_of, positions
from tocsin.release.trained.svm import SvmLocalizer
from tocsin.site import GasSite

SCENARIOS = {"bayes": 6000, "svm": 4000, "markov": 20_000}
MAX_SCENARIOS, MAX_SOURCES = 100_000, 100
QUIET_VALUES, TEMPLATES = 5e6, 1000
SECTOR_DEG = 30  # of the Markov laws' classes of wind
YEAR_S = 365 * 86400


def train(
    site: GasSite,
    method: str,
    given: Mapping[str, Any] | None,
    past: Callable[[], Excess],
    dispersion: str | None,
    seed: int,
    workers: Workers,
) -> GasModel:
    """`past` gives the readings from which to take the noise, if the site does not state it."""
    options, locates = options_of(method, given), method in LOCALIZERS
    if method == "default":
        return _prepared(site, dispersion, workers)
    if site.sensors is None:
        raise InputError(
            f"The method {method} learns from scenarios, and needs the site's sensors."
        )
    if locates and (site.sources is None or not 2 <= len(site.sources) <= MAX_SOURCES):
        raise InputError(
            f"The method {method} chooses among listed sources, and needs 2 to {MAX_SOURCES}."
            " Without a model, detect needs no list."
        )
    count = options["scenarios"] or SCENARIOS.get(method, TEMPLATES)
    if count not in range(20, MAX_SCENARIOS + 1):
        raise InputError(f"scenarios must be a whole number from 20 to {MAX_SCENARIOS:,}.")
    sampling_s = site.readings.interval_s if site.has_readings else site.design.interval_s
    interval_s = float(max(round(sampling_s or 0), SHORTEST_S))  # that of the baselines
    at = model_at(site, site.sensors, dispersion, workers)
    own = ensemble_of(site, at, sources_of(site), interval_s, past, wary=True)
    rng = np.random.default_rng(seed)
    places = positions(site.sensors), positions(site.sources if locates else None)
    reading = site.unit or "mg/m3", interval_s, own.rows, own.sensor.noise, own.limit
    model = GasModel(method, options, *reading, own.sensor.detection_limit, *places)

    # There is a new window with each reading.
    rate = options["false_alarm_rate"] or min(site.false_alarms_per_year * interval_s / YEAR_S, 0.5)
    detector = model.parts["detector"] = DETECTORS[options["detector"]](false_alarm_rate=rate)
    shape = len(site.sensors), own.rows
    quiet = own.sensor.quiet(
        (int(np.clip(QUIET_VALUES / np.prod(shape), 2000, 20_000)), *shape), rng
    )
    window_s = own.rows * interval_s
    if options["detector"] == "one-class":
        form = Features(options["detector_features"], options["block"])
        model.parts["detector_features"] = form.fit(quiet)
    elif options["detector"] == "matched":
        vars(detector)["templates"] = (
            replace(own, start_s=(-window_s, window_s)).draw(TEMPLATES, rng).gas()
        )
    detector.fit(model.input_of("detector", quiet))
    if locates:
        _fit_localizer(model, replace(own, start_s=(-window_s, window_s)), int(count), rng)
    return model


def _prepared(site: GasSite, dispersion: str | None, workers: Workers) -> GasModel:
    """The default method learns as it goes. What can be done ahead is to cache its responses."""
    name = model_for(site, dispersion, workers.device)
    if site.sensors is not None and name != "puff":
        Responses.of(site, name, workers)
    return GasModel("default", {"dispersion": name})


def _fit_localizer(model: GasModel, own: Ensemble, count: int, rng: np.random.Generator) -> None:
    options, parts = model.options, model.parts
    if model.method == "bayes":
        usual, high = middle(own.rate_kg_h), own.rate_kg_h[1]
        exact = replace(own, rate_kg_h=(usual, usual), model_error=0.0, simultaneous=1)
        scenarios, gas = _from_alarm(exact, count, rng)
        localizer = BayesLocalizer(own.sensor.noise, high / usual, own.model_error)
        winds = np.column_stack([scenarios.from_deg, scenarios.speed_m_s])
        parts["localizer"] = localizer.fit(gas, scenarios.labels, winds)
        return
    scenarios, gas = _from_alarm(own, count, rng)
    readings = own.sensor.read(gas, rng)
    if model.method == "markov":
        sector = (scenarios.from_deg + SECTOR_DEG / 2) % 360 // SECTOR_DEG
        winds = 2 * sector + (scenarios.speed_m_s > np.median(scenarios.speed_m_s))
        parts["localizer"] = MarkovLocalizer(options["levels"]).fit(
            readings, scenarios.labels, winds
        )
        return
    form = Features(
        options["features"], options["block"], own.limit if options["compress"] else None
    )
    parts["localizer_features"] = form.fit(readings)
    machine = SvmLocalizer(**{name: options[name] for name in SvmLocalizer().get_params()})
    parts["localizer"] = machine.fit(form.transform(readings), scenarios.labels)


def _from_alarm(own: Ensemble, count: int, rng: np.random.Generator) -> tuple[Scenarios, Singles]:
    """The scenarios that are seen, each with a window that starts when it first is."""
    scenarios = replace(own, rows=3 * own.rows).draw(count, rng)
    gas = scenarios.gas()
    above = gas[:, :, : 2 * own.rows].max(axis=1) >= own.limit
    seen = above.any(axis=1)
    if len(set(scenarios.labels[seen])) < 2:
        raise InputError(
            "The sensors would see fewer than two of the sources. Check rate_kg_h and noise under"
            " [design]."
        )
    rows = above[seen].argmax(axis=1)[:, None, None] + np.arange(own.rows)
    return scenarios[seen], np.take_along_axis(gas[seen], rows, 2)
