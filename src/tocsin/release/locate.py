"""From an event's evidence to its sources: where, how much and how sure."""

from dataclasses import dataclass, replace

import numpy as np

from tocsin.dispersion.models import Dispersion, knows_mass
from tocsin.dispersion.response import Floats
from tocsin.readings.wind import WindRose
from tocsin.release.arrivals import Timing
from tocsin.release.events import Finding
from tocsin.release.evidence import Evidence
from tocsin.release.likelihood import KnownWind, Likelihood, UnknownWind
from tocsin.release.prior import Prior
from tocsin.release.sampler import FIRST_DRAWS
from tocsin.release.sources import MAX_SOURCES, Source, explain

POOR_FIT = 0.9  # misfit beyond which no source explains the readings
PATCHY_POOR_FIT = 0.5  # where the true place may have no response
# Among buildings the model may send gas down the wrong street, however long a sensor watches.
# This is the chance that one view misleads: a sensor's, over so many degrees of the wind.
MISLED, VIEW_DEG = 0.6, 30.0
VAGUE = 0.35  # of the area's half-diagonal: a larger radius is no location


@dataclass(frozen=True, eq=False)
class Solution:
    findings: list[Finding]
    fitted: Floats | None = None  # [block, sensor]
    lesson: Floats | None = None  # hypotheses from which to learn the site's bias


def locate(
    evidence: Evidence,
    dispersion: Dispersion,
    prior: Prior,
    rng: np.random.Generator,
    max_sources: int = MAX_SOURCES,
    closer: Evidence | None = None,
) -> Solution:
    """`closer` is the same event in shorter blocks, where its timing is to be used."""
    site = dispersion.site
    timing = Timing.of(closer, prior, rng) if closer and closer.response else None
    evidence = timing.applied(evidence) if timing else evidence
    start = prior.sample(FIRST_DRAWS, rng)
    likelihood: Likelihood
    if evidence.response is None:
        rose = site.wind_rose or WindRose.uniform()
        likelihood = UnknownWind(evidence, prior.radius_m, dispersion, rose)
    else:
        likelihood = KnownWind(evidence, prior.radius_m)
        likelihood.keep(start)
    found = explain(likelihood, prior, start, rng, max_sources)
    if likelihood.uniform_misfit() < min(found.misfit, 0.3):
        return Solution([Finding("offsite", note="All sensors rose together.")])
    sources, fitted = found.sources, None
    if isinstance(likelihood, KnownWind):
        fitted = np.full(evidence.excess.shape, np.nan)
        fitted[likelihood.present] = sum(source.signal for source in sources) * likelihood.level
    if found.misfit > (PATCHY_POOR_FIT if dispersion.patchy else POOR_FIT):
        note = "No source explains the readings: check the sensors and the wind record."
        return Solution([Finding("undetermined", note=note)], fitted)
    if timing:
        sources = timing.sharpened(sources, rng)

    doubt = MISLED ** _views(evidence) if len(site.buildings) else 0.0
    findings = [_finding(source, prior, likelihood.rate_error, doubt, rng) for source in sources]
    if not knows_mass(site):
        findings = [_noted(_without_rate(f), "A rate needs the site's gas.") for f in findings]
    if evidence.response is None:
        kind = "the site's wind rose" if site.wind_rose else "all wind directions"
        findings = [_noted(f, f"No wind record: averaged over {kind}.") for f in findings]
    teaches = fitted is not None and len(sources) == 1 and findings[0].status != "undetermined"
    return Solution(findings, fitted, sources[0].hypotheses if teaches else None)


def _views(evidence: Evidence) -> float:
    """One for each sensor that saw gas, and more if it did so in a range of winds."""
    from_deg = evidence.wind["wind_from_deg"].to_numpy()[evidence.rows[:, 0] - evidence.origin]
    views = 0.0
    for seen in (evidence.excess > 3 * evidence.noise).T:
        known = from_deg[seen & np.isfinite(from_deg)]
        steadiness = abs(np.exp(1j * np.radians(known)).mean()) if len(known) else 1.0
        range_deg = np.degrees(np.sqrt(24 * max(1 - steadiness, 0)))  # if they are spread evenly
        views += seen.any() * (1 + range_deg / VIEW_DEG)
    return max(float(views), 1.0)


def _noted(finding: Finding, note: str) -> Finding:
    return replace(finding, note=f"{finding.note} {note}" if finding.note else note)


def _without_rate(finding: Finding) -> Finding:
    return replace(
        finding, rate_kg_h=np.nan, rate_low_kg_h=np.nan, rate_high_kg_h=np.nan, mass_kg=np.nan
    )


def _finding(
    source: Source, prior: Prior, rate_error: float, doubt: float, rng: np.random.Generator
) -> Finding:
    """`doubt` is the chance that the readings say nothing of which listed source it is."""
    xy = source.hypotheses[:, :2]
    *listed, unlisted, offsite = prior.origins(source.hypotheses).mean(axis=0).tolist()
    listed = [(1 - doubt) * chance + doubt * sum(listed) / len(listed) for chance in listed]
    chances = dict(zip(prior.names, listed, strict=True))
    centre = _spatial_median(xy)
    finding = Finding("undetermined", chances=chances, unlisted=unlisted, offsite=offsite)
    if listed and max(listed) >= 0.5:
        best = int(np.argmax(listed))
        centre = prior.positions[best]
        finding = replace(
            finding, status="located", source=prior.names[best], probability=listed[best]
        )
    radius = float(np.quantile(np.hypot(*(xy - centre).T), 0.9))
    if finding.source and doubt > 0.1:
        others = np.hypot(*(prior.positions - centre).T)
        radius = max(radius, float(np.quantile(others, 1 - 0.1 / doubt, method="inverted_cdf")))
    if offsite >= 0.5:
        finding = replace(finding, status="offsite", probability=offsite)
    elif unlisted >= 0.5 and radius <= VAGUE * prior.radius_m:
        finding = replace(finding, status="unlisted" if listed else "located", probability=unlisted)
    elif finding.status == "undetermined":
        finding = replace(finding, note="The readings fit sources that lie far apart.")

    log_rates = np.log(np.repeat(source.rates_kg_s * 3600, 4))
    blurred = log_rates + rng.normal(0, rate_error, len(log_rates))
    low, high = np.exp(np.quantile(blurred, [0.05, 0.95])).tolist()
    masses = source.rates_kg_s * source.lasted_s
    return replace(
        finding,
        x_m=float(centre[0]),
        y_m=float(centre[1]),
        radius90_m=radius,
        rate_kg_h=_least_relative_error(source.rates_kg_s) * 3600,
        rate_low_kg_h=low,
        rate_high_kg_h=high,
        mass_kg=_least_relative_error(masses) if np.isfinite(masses).all() else np.nan,
        samples=xy,
    )


def _least_relative_error(rates: Floats) -> float:
    """The estimate with the least expected |error| / rate: a median weighted by 1 / rate."""
    rates = rates.clip(np.quantile(rates, 0.1))
    return float(np.quantile(rates, 0.5, weights=1 / rates, method="inverted_cdf"))


def _spatial_median(xy: Floats) -> Floats:
    """The point of least mean distance, by Weiszfeld's iteration."""
    centre = xy.mean(axis=0)
    for _ in range(20):
        centre = np.average(xy, axis=0, weights=1 / (np.hypot(*(xy - centre).T) + 0.1))
    return np.asarray(centre)
