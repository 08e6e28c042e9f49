"""Limits on the site's rolling mean emission rate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from tocsin.readings.calendar import HOUR
from tocsin.report.prose import number
from tocsin.watch.alerts import Alerts
from tocsin.watch.notices import Notice
from tocsin.watch.store import Store

CLEARS_AT = 0.9  # of the limit, so that an alert does not flicker


@dataclass(frozen=True)
class Mean:
    limit_kg_h: float
    hours: float
    rate_kg_h: float
    unsized: int  # events that have no rate, and so add nothing

    def __str__(self) -> str:
        unsized = f", leaving out {self.unsized} with no rate" * bool(self.unsized)
        return (
            f"The mean rate over {self.hours:g} h is {number(self.rate_kg_h)} kg/h from the events "
            f"seen{unsized}. The limit is {self.limit_kg_h:g} kg/h."
        )


def means(store: Store, limits: Sequence[tuple[float, float]], now: int) -> list[Mean]:
    """The mass of the site's events within each window, planned ones too, over its length."""
    found = []
    for limit, hours in limits:
        mass, unsized = store.query(
            "SELECT total(rate_kg_h * (min(stop, ?2) - max(start, ?1))), "
            "count(*) FILTER (WHERE rate_kg_h IS NULL AND NOT planned) "
            "FROM events WHERE stop > ?1 AND start < ?2",
            *(now - int(hours * HOUR), now),
        )[0]
        found.append(Mean(limit, hours, mass / HOUR / hours, unsized))
    return found


def announce(alerts: Alerts, found: list[Mean], now: int) -> None:
    subjects = {f"limit {mean.limit_kg_h:g} {mean.hours:g}": mean for mean in found}
    for subject, mean in subjects.items():
        what = f"{mean.limit_kg_h:g} kg/h over {mean.hours:g} h"
        notice = Notice(
            "limit", "Moderate", "Likely", f"Emissions are above {what}", str(mean), now
        )
        notice = replace(notice, details=asdict(mean))
        if mean.rate_kg_h > mean.limit_kg_h:
            alerts.say(subject, notice)
        elif mean.rate_kg_h < CLEARS_AT * mean.limit_kg_h and not mean.unsized:
            alerts.end(
                subject, replace(notice, headline=f"Emissions seen are below {what}"), "closed"
            )
    alerts.retire("limit ", subjects, "This limit is no longer in the site file.")
