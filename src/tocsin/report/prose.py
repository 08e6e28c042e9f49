"""Results in words, for the terminal and the report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tocsin.readings.times import zone_of
from tocsin.readings.wind import CALM_M_S
from tocsin.release.events import Finding
from tocsin.release.replay import Events
from tocsin.release.simulate import Simulation
from tocsin.site import GasSite


def number(value: float, digits: int = 2) -> str:
    """To a few significant digits, without an exponent. Empty if unknown."""
    if pd.isna(value) or not np.isfinite(value):
        return ""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def percent(share: float) -> str:
    """A probability, which is never shown as certain."""
    return "" if pd.isna(share) else "over 99%" if share > 0.99 else f"{share:.0%}"


def local(site: GasSite, time: pd.Timestamp) -> str:
    return f"{time.tz_convert(zone_of(site.timezone or 'UTC')):%Y-%m-%d %H:%M}"


def duration(span: pd.Timedelta) -> str:
    hours, minutes = divmod(round(span.total_seconds() / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def period(site: GasSite, start: pd.Timestamp, end: pd.Timestamp) -> str:
    return f"from {local(site, start)} to {local(site, end)} ({site.timezone or 'UTC'})"


def place(finding: Finding) -> str:
    if finding.status == "planned":
        return f"Planned: {finding.source}" if finding.source else "Planned"
    if finding.source:
        return finding.source
    point = f"x {finding.x_m:.0f} m, y {finding.y_m:.0f} m"
    words = {"located": point, "unlisted": f"Unlisted, at {point}", "offsite": "Off site"}
    return words.get(finding.status, "Undetermined")


def rate(finding: Finding) -> str:
    if np.isnan(finding.rate_kg_h):
        return ""
    low, high = number(finding.rate_low_kg_h), number(finding.rate_high_kg_h)
    return f"{number(finding.rate_kg_h)} kg/h ({low} to {high})"


def finding_line(finding: Finding) -> str:
    parts = [place(finding)]
    if finding.status != "planned" and finding.source:
        parts[0] += f" ({percent(finding.probability) or 'no probability'})"
    elif finding.status in ("located", "unlisted"):
        parts.append(f"within {number(finding.radius90_m)} m")
    return ", ".join(filter(None, [*parts, rate(finding)]))


def headline(events: Events) -> str:
    planned = sum(all(f.status == "planned" for f in event.findings) for event in events)
    count = len(events) - planned
    found = f"{count or 'No'} event{'s' * (count != 1)}" + f" and {planned} planned" * bool(planned)
    return f"{found} {period(events.site, events.start, events.end)}."


def event_lines(events: Events) -> list[str]:
    lines = []
    for event in events:
        for finding in event.findings:
            when = f"{local(events.site, event.start)} {duration(event.end - event.start):>12}"
            lines.append(f"{when}  {finding_line(finding)}")
    return lines


def cautions(events: Events) -> list[str]:
    """What may have kept a release from being seen or placed."""
    site, problems = events.site, events.health["problems"]
    lines = [f"Sensor {sensor}: {found}." for sensor, found in problems.items() if found]
    if len(lines) > 8:
        lines = [f"{len(lines)} of {len(problems)} sensors have gaps or faults: see their health."]
    spans = events.observed()
    unseen = events.end - events.start - (spans["end"] - spans["start"]).sum()
    if unseen > max((events.end - events.start) / 100, pd.Timedelta(minutes=30)):
        lines.append(f"No sensor was reading for {duration(unseen)} of this period.")
    lines += events.dispersion.notes if events.dispersion else []
    return [*lines, *site.notes, *site.readings.notes]


def simulation_lines(simulation: Simulation) -> list[str]:
    site, release, readings = simulation.site, simulation.release, simulation.readings
    mass = release.rate_kg_h * (release.end - release.start) / pd.Timedelta(hours=1)
    lines = [
        f"{number(release.rate_kg_h, 3)} kg/h from {release.source}, {number(mass, 3)} kg in all, "
        f"{period(site, release.start, release.end)}."
    ]
    peaks = readings.max()
    if peaks.max() > 0:
        lines.append(f"Highest: {number(peaks.max(), 3)} {simulation.unit} at {peaks.idxmax()}.")
    if calm := int((release.wind.values["wind_speed_m_s"] < CALM_M_S).sum()):
        lines.append(f"{calm:,} rows are calm (below {CALM_M_S} m/s), and less certain.")
    if empty := int(readings.isna().all(axis=1).sum()):
        lines.append(f"{empty:,} rows have no wind, and are left empty.")
    return [*lines, *site.notes, *release.dispersion.notes]


def score_lines(summary: Mapping[str, int | float | None]) -> list[tuple[str, str]]:
    """The scores that the truth allows, each as a name and a value."""

    def shown(name: str, form: str) -> str:
        return "no answer" if summary[name] is None else form.format(summary[name])

    def share(name: str, total: str) -> str:
        return f"{summary[name] or 0} of {summary[total]}"

    lines = [
        ("Releases detected", share("detected", "releases")),
        ("Events", f"{summary['events']}, of which {summary['false_events']} false"),
        ("Quiet time in alarm", shown("quiet_share_in_alarm", "{:.1%}")),
        ("Median delay to the alarm", shown("median_delay_min", "{:.0f} min")),
    ]
    if summary["releases_with_source"]:
        lines.append(("Right source", share("source_right", "releases_with_source")))
    if summary["releases_with_rate"]:
        lines += [
            ("Rate within a factor of two", share("rate_within_factor_two", "releases_with_rate")),
            ("Median rate error", shown("median_rate_error", "{:.0%}")),
            ("90% interval holds the rate", share("rate_interval_holds", "releases_with_rate")),
        ]
    if summary["releases_with_position"]:
        lines += [
            ("Median position error", shown("median_position_error_m", "{:.1f} m")),
            ("Median 90% radius", shown("median_radius90_m", "{:.1f} m")),
            ("90% radius holds the source", share("radius_holds", "releases_with_position")),
        ]
    return lines
