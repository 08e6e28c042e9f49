"""From a track to its event."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.response import Floats
from tocsin.readings.grid import Grid
from tocsin.readings.quality import hits_of
from tocsin.readings.wind import CALM_M_S, mean_wind
from tocsin.release.events import Event, Finding, Fit
from tocsin.release.evidence import BLOCK_S, MAX_BLOCKS, Evidence, gather
from tocsin.release.history import History
from tocsin.release.locate import Solution, locate
from tocsin.release.prior import Prior
from tocsin.release.sources import MAX_SOURCES
from tocsin.release.tracks import Track, rows_of

LONGEST_S = 3 * 86400.0  # a longer event is located and sized from its last days
TAIL = pd.Timedelta(hours=1)
TAIL_SHARE = 0.25
AROUND = 3  # rows


@dataclass(frozen=True)
class Told:
    """A source that an event has reported, so that another at the same time need not."""

    first: int
    last: int
    x_m: float
    y_m: float
    radius_m: float

    @classmethod
    def of(cls, event: Event | Solution, track: Track) -> list["Told"]:
        sure = [f for f in event.findings if f.status != "undetermined" and np.isfinite(f.x_m)]
        return [cls(track.first, track.last, f.x_m, f.y_m, f.radius90_m) for f in sure]

    def covers(self, finding: Finding, track: Track) -> bool:
        apart = np.hypot(finding.x_m - self.x_m, finding.y_m - self.y_m)
        overlaps = self.first <= track.last and track.first <= self.last
        return overlaps and bool(apart <= np.hypot(self.radius_m, finding.radius90_m))


def event_id(grid: Grid, alarm: int) -> str:
    """An alarm can be raised when its row ends. That minute names the event."""
    return f"E{grid.time(alarm + 1):%Y%m%dT%H%MZ}"


def event_of(
    grid: Grid,
    first: int,
    last: int,
    alarm: int,
    sensors: tuple[str, ...],
    findings: tuple[Finding, ...],
) -> Event:
    start, end, detected_at = grid.time(first), grid.time(last + 1), grid.time(alarm + 1)
    return Event(event_id(grid, alarm), start, end, detected_at, sensors, findings)


def conclude(
    track: Track,
    history: History,
    dispersion: Dispersion | None,
    prior: Prior | None,
    seed: int,
    rivals: list[Track],
    told: list[Told],
) -> tuple[Event, Floats | None]:
    """The event, and what it teaches of the model's bias. `rivals` are the other open tracks."""

    def solve(track: Track, max_sources: int) -> tuple[Solution, Evidence | None, list[str]]:
        first = max(track.first, track.last - history.grid.rows_in(LONGEST_S))
        hits = hits_of(history.rows(first, track.last + 1).flags)
        own = rows_of(track.pieces, first)
        sensors = [history.sensors[k] for k in np.flatnonzero(hits[own].any(axis=0))]
        if dispersion and prior:
            evidence = gather(history, dispersion, first, own | ~hits.any(axis=1))
            if evidence and set(sensors) & set(evidence.sensors):
                rng = np.random.default_rng([seed, abs(history.grid.time(track.alarm).value)])
                closer = _closer(track, history, dispersion) if max_sources > 1 else None
                solution = locate(evidence, dispersion, prior, rng, max_sources, closer)
                return solution, evidence, sensors
        unplaced = Finding("undetermined", note="The sensors that were hit have no position.")
        return Solution([unplaced]), None, sensors

    solution, evidence, sensors = solve(track, MAX_SOURCES)
    found = solution.findings
    if len(found) > 1:
        for rival in rivals:
            if rival.first <= track.last and track.first <= rival.last:
                told = told + Told.of(solve(rival, 1)[0], rival)
        found = [f for f in found if not any(other.covers(f, track) for other in told)] or found[:1]
    findings = _mark_planned(found, track.planned)
    event = event_of(history.grid, track.first, track.last, track.alarm, tuple(sensors), findings)
    fit = _fit(evidence, solution.fitted, history.grid) if evidence else None
    if fit and dispersion and not dispersion.needs_wind:
        fit = replace(fit, wind=None)
    return replace(event, fit=fit), solution.lesson


def _closer(track: Track, history: History, dispersion: Dispersion) -> Evidence | None:
    """Among buildings, an event of up to some hours with the quiet rows around it."""
    step_s = history.grid.interval_s
    first, stop = max(track.first - AROUND, history.first), track.last + 1 + AROUND
    block_s = step_s * np.ceil((stop - first) / (MAX_BLOCKS - 1))
    if not len(dispersion.site.buildings) or block_s > BLOCK_S:
        return None
    included = np.asarray(~hits_of(history.rows(first, min(stop, history.stop)).flags).any(axis=1))
    included[: track.last + 1 - first] |= rows_of(track.pieces, first)
    return gather(history, dispersion, first, included, block_s)


def without_tail(event: Event) -> Event:
    """End the event where the gas fell to a fraction of what its source had been giving.

    Pipes empty and sensors recover for a while after a release. That is not part of its duration.
    """
    if event.fit is None or event.fit.fitted is None:
        return event
    observed, fitted = event.fit.observed, event.fit.fitted
    late = observed.index > max(event.end - TAIL, event.detected_at)
    seen = observed[late].where(fitted.gt(0.1 * fitted.max(axis=1), axis=0)[late]).sum(axis=1)
    expected = fitted[late].sum(axis=1)[::-1].cumsum()
    # Plumes often miss for minutes: it takes a quarter of an hour's usual gas that did not come.
    shortfall = (TAIL_SHARE * expected - seen[::-1].cumsum())[
        expected > 3 * fitted.sum(axis=1).mean()
    ]
    if not (shortfall > 0).any():
        return event
    return replace(event, end=shortfall.index[int(shortfall.argmax())])


def _mark_planned(findings: list[Finding], planned: list[str]) -> tuple[Finding, ...]:
    """Each vent takes the finding most like it. Any that are left are not planned."""
    marked: dict[int, str] = {}
    for source in planned[: len(findings)]:
        free = [k for k in range(len(findings)) if k not in marked]
        marked[max(free, key=lambda k: findings[k].chances.get(source, 0))] = source
    for k, source in marked.items():
        if findings[k].source not in planned:
            sole = source if len(planned) == 1 else None
            findings[k] = replace(findings[k], source=sole, probability=np.nan)
        findings[k] = replace(findings[k], status="planned", note="Planned venting.")
    return tuple(findings)


def _fit(evidence: Evidence, fitted: Floats | None, grid: Grid) -> Fit:
    times = grid.times_of(evidence.rows[:, 0])
    observed = pd.DataFrame(evidence.excess, times, evidence.sensors)
    if fitted is None:
        return Fit(observed, None, None, np.nan)
    wind = evidence.wind.iloc[evidence.rows[:, 0] - evidence.origin]
    calm = float((wind["wind_speed_m_s"] < CALM_M_S).mean())
    return Fit(observed, pd.DataFrame(fitted, times, evidence.sensors), mean_wind(wind), calm)
