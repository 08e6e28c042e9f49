"""The verbs of `import tocsin`. The command line is a thin layer over them."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import numpy as np
import pandas as pd

from tocsin.dispersion.models import Responses
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.rain.detect import detect as warn
from tocsin.rain.evaluate import RainEvaluation, record_from
from tocsin.rain.model import RainModel
from tocsin.rain.news import News, news
from tocsin.rain.train import train as train_rain
from tocsin.rain.warnings import Warnings
from tocsin.readings.output import write_text
from tocsin.readings.tables import Source
from tocsin.readings.times import parse_time
from tocsin.release.engine import Engine
from tocsin.release.evaluate import Evaluation
from tocsin.release.excess import excess_of
from tocsin.release.replay import Events, replay
from tocsin.release.simulate import Simulation, plan_release
from tocsin.site import GasSite, RainSite, Site

if TYPE_CHECKING:
    from tocsin.dispersion.wind_field import WindField
    from tocsin.release.placement.place import Placement
    from tocsin.release.scenarios import Scenarios
    from tocsin.release.trained.model import GasModel
    from tocsin.report.pages import Result
    from tocsin.studies.rain import RainStudy
    from tocsin.studies.release import ReleaseStudy

__all__ = [
    "Engine",
    "Evaluation",
    "Events",
    "GasSite",
    "News",
    "RainEvaluation",
    "RainModel",
    "RainSite",
    "Responses",
    "Simulation",
    "Site",
    "Warnings",
    "news",
]

Time: TypeAlias = str | date | None
Path: TypeAlias = str | os.PathLike[str]
_Site = TypeVar("_Site", bound=Site)


def _time(site: Site, value: Time, *, end: bool = False) -> pd.Timestamp | None:
    """A time with no offset is in the site's time zone, or else in UTC."""
    return None if value is None else parse_time(value, site.timezone or "UTC", end=end)


def _only(kind: type[_Site], site: Site, verb: str) -> _Site:
    if not isinstance(site, kind):
        raise InputError(f'{verb} is not for a site with hazard = "{site.settings.hazard}".')
    return site


def check(site: Site) -> list[str]:
    """Lines that say what was understood from each file, and what looks wrong."""
    lines = site.describe()
    if isinstance(site, GasSite) and site.settings.responses is not None:
        from tocsin.dispersion.exchange import describe_responses

        lines += describe_responses(site)
    elif isinstance(site, GasSite) and len(site.buildings):
        from tocsin.dispersion.library import describe_mesh

        lines += describe_mesh(site)
    if isinstance(site, GasSite) and site.has_readings:
        problems = replay(site, None, None, None, 0, Workers()).health["problems"]
        lines.append(f"Sensor health: {(problems == '').sum()} of {len(problems)} look sound.")
        lines += [f"  {sensor}: {found}." for sensor, found in problems.items() if found]
    return lines


def train(
    site: Site,
    *,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    until: Time = None,
    leads_h: Iterable[float] | None = None,
    by_kind: bool = False,
    dispersion: str | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: bool = False,
) -> "RainModel | GasModel":
    """Fit a rain model on history, for the present and these lead times, or a gas one on scenarios.

    A date `until` is included. A gas model takes only its sensors' noise from the readings.
    """
    end = _time(site, until, end=True)
    if isinstance(site, RainSite) and dispersion is None:
        leads_h = (24,) if leads_h is None else leads_h
        return train_rain(site, method, options, end, leads_h, by_kind, seed)
    from tocsin.release.trained.train import train as train_gas

    gas = _only(GasSite, site, "A dispersion model")
    if leads_h is not None or by_kind:
        _only(RainSite, site, "A lead time or kind")
    past, workers = partial(excess_of, gas, None, end), Workers(executor, progress, device)
    return train_gas(gas, method or "default", options, past, dispersion, seed, workers)


def detect(
    site: Site,
    *,
    model: "RainModel | GasModel | Path | None" = None,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    since: Time = None,
    until: Time = None,
    lead_h: float = 0,
    by_kind: bool = False,
    dispersion: str | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: bool = False,
) -> Events | Warnings:
    """Find, locate and size a gas site's releases, or give a rain site's warnings.

    A date `until` is included. With no model, a rain method learns each year from the past.
    """
    span = _time(site, since), _time(site, until, end=True)
    if isinstance(site, RainSite) and dispersion is None:
        if isinstance(model, str | os.PathLike):
            model = RainModel.load(model)
        if model is not None and not isinstance(model, RainModel):
            raise InputError("A gas model is not for a rain site.")
        return warn(site, model, method, options, *span, lead_h, by_kind, seed, progress)
    gas = _only(GasSite, site, "A dispersion model")
    if lead_h or by_kind or isinstance(model, RainModel):
        _only(RainSite, site, "A rain model, lead time or kind")
    workers = Workers(executor, progress, device)
    if model is None and method in (None, "default"):
        if options:
            raise InputError("The default method for gas has no options.")
        return replay(gas, *span, dispersion or "default", seed, workers)
    from tocsin.release.trained.model import GasModel
    from tocsin.release.trained.scan import scan
    from tocsin.release.trained.train import train as train_gas

    excess = cache(partial(excess_of, gas))  # with no `since`, training and the scan share one
    if isinstance(model, str | os.PathLike):
        model = GasModel.load(model)
    if not isinstance(model, GasModel):
        past = partial(excess, None, span[1])
        model = train_gas(gas, str(method), options, past, dispersion, seed, workers)
    elif options or dispersion or method not in (None, model.method):
        raise InputError("A model has its method, options and dispersion. Give those to train.")
    if model.method == "default":
        return replay(gas, *span, model.options["dispersion"], seed, workers)
    return scan(gas, model, excess(*span))


@overload
def evaluate(result: Events, truth: Source, *, seed: int = 0) -> Evaluation: ...
@overload
def evaluate(result: Warnings, truth: Source | None = None, *, seed: int = 0) -> RainEvaluation: ...
def evaluate(
    result: Events | Warnings, truth: Source | None = None, *, seed: int = 0
) -> Evaluation | RainEvaluation:
    """Score against what really happened: for warnings, by default, the site's emergencies."""
    if isinstance(result, Events):
        if truth is None:
            raise InputError("Events are scored against a table of true releases. Give one.")
        return Evaluation.of(result, result.site.truth(truth))
    record = result.site.emergencies if truth is None else record_from(result.site, truth)
    if record is None:
        raise InputError("There are no emergencies to score against. Give a table of them.")
    return RainEvaluation.of(result, record, seed)


def simulate(
    site: Site,
    source: str,
    *,
    rate_kg_h: float | None = None,
    mass_kg: float | None = None,
    start: Time = None,
    duration_s: float | None = None,
    background: float = 0.0,
    noise: float = 0.0,
    dispersion: str | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: bool = False,
) -> Simulation:
    """What the sensors would read during a release, by default as long as the wind record.

    Imported responses that need no wind take `start` and `duration_s` in place of that record.
    `background` and `noise`, the standard deviation of white noise, are in the site's unit.
    """
    if not (noise >= 0 and np.isfinite(noise + background)):
        raise InputError("The noise must be 0 or more, and the background a number.")
    site, begin = _only(GasSite, site, "Simulation"), _time(site, start)
    workers = Workers(executor, progress, device)
    release = plan_release(site, source, rate_kg_h, mass_kg, begin, duration_s, dispersion, workers)
    gas = release.readings()
    added = np.random.default_rng(seed).normal(background, noise, gas.shape)
    return Simulation(site, release, gas + added)


def flow(
    site: Site,
    from_deg: float,
    speed_m_s: float,
    *,
    dispersion: str | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> "WindField":
    """The mean wind among the buildings. The speed is at the height of the site's wind."""
    from tocsin.dispersion.library import wind_field

    gas = _only(GasSite, site, "A wind field")
    return wind_field(gas, from_deg, speed_m_s, dispersion, Workers(None, progress, device))


def responses(
    site: Site,
    *,
    dispersion: str | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Responses:
    """The response of each sensor to a source at each place, in each wind direction.

    They are the imported ones, or by default the particles', also over open ground.
    """
    return Responses.of(
        _only(GasSite, site, "A response"), dispersion, Workers(executor, progress, device)
    )


def scenarios(
    site: Site,
    count: int,
    *,
    start_s: tuple[float, float] = (0.0, 0.0),
    dispersion: str | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: bool = False,
) -> "Scenarios":
    """Monte Carlo releases as the site's `[design]` has them, starting within `start_s`."""
    from tocsin.release.scenarios.of_site import scenarios_of

    gas, workers = _only(GasSite, site, "A scenario"), Workers(executor, progress, device)
    return scenarios_of(gas, count, start_s, dispersion, seed, workers)


def place(
    site: Site,
    count: int | None = None,
    *,
    budget: float | None = None,
    method: str | None = None,
    objective: str | None = None,
    along: str | None = None,
    keep: bool = False,
    redundant: bool = False,
    dispersion: str | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: bool = False,
) -> "Placement":
    """Choose at most `count` new sensors within the `budget`, and score them on fresh scenarios.

    `keep` adds them to the site's own. `redundant` plans for the loss of any one.
    """
    from tocsin.release.placement.place import place as plan
    from tocsin.release.placement.planner import Request

    gas, workers = _only(GasSite, site, "Placement"), Workers(executor, progress, device)
    request = Request(count, budget, method or "default", objective, keep, redundant)
    return plan(gas, request, along, dispersion, seed, workers)


def study_release(
    *, quick: bool = False, device: str = "cpu", seed: int = 0, progress: bool = False
) -> "ReleaseStudy":
    """Repeat the release paper's experiments in its city, and then test across simulators."""
    from tocsin.studies.release import plan, study

    size = plan.QUICK if quick else plan.Plan()
    return study.study_release(size, seed, Workers(None, progress, device))


def study_rain(
    site: Site,
    *,
    test_since: Time = None,
    quick: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> "RainStudy":
    """Repeat the rain paper's experiments on the site's record."""
    from tocsin.studies import rain

    region = _only(RainSite, site, "The rain study")
    return rain.study_rain(region, test_since=test_since, quick=quick, seed=seed, progress=progress)


def write_report(result: "Result", path: Path) -> None:
    """The page of what `detect`, `evaluate`, `simulate` or `place` gave: one HTML file."""
    from tocsin.report.pages import page_of

    write_text(path, page_of(result))
