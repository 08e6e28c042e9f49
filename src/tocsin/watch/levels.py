"""The level in force in each zone: the model's or an operator's, and its alert."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any

from tocsin.rain.levels import LEVELS, NO_DATA
from tocsin.readings.calendar import HOUR
from tocsin.readings.words import listing, one_of
from tocsin.report.rain_prose import chance, level_name, zone_name
from tocsin.site import RainSite
from tocsin.site.zones import REGION
from tocsin.watch.alerts import Alerts
from tocsin.watch.notices import Area, Notice, Severity, local
from tocsin.watch.store import Store

SEVERITY: tuple[Severity, ...] = ("Minor", "Minor", "Moderate", "Severe")
BLIND = "blind zones"


@dataclass(frozen=True)
class Outlook:
    """The model's word on one zone at one time."""

    level: int = NO_DATA
    probability: float | None = None
    drivers: str | None = None


@dataclass(frozen=True)
class Override:
    level: int
    model_level: int  # when it was made
    until: int  # by the computer's clock
    note: str


class Levels:
    """Every method is called within a write, which keeps them apart."""

    def __init__(self, site: RainSite, store: Store, alerts: Alerts, alert_from: str) -> None:
        self._store, self._alerts, self._least = store, alerts, LEVELS.index(alert_from)
        self._site = site
        self.zones = (*site.zones.names, REGION)
        shapes = dict(zip(site.zones.names, site.zones.in_metres(), strict=True))
        self._areas = {
            zone: [Area.of(zone, shape.simplify(shape.length / 2000), site.frame)]
            for zone, shape in shapes.items()
        }
        self._areas[REGION] = [area for own in self._areas.values() for area in own]
        alerts.retire("zone ", [f"zone {zone}" for zone in self.zones], "This zone is gone.")

    def overrides(self) -> dict[str, Override]:
        return {
            zone: Override(**own) for zone, own in (self._store.fact("overrides") or {}).items()
        }

    def override(self, zone: str, level: str | None, hours: float, note: str, model: int) -> None:
        """With no level, the model's is in force again."""
        one_of("zone", zone, self.zones)
        overrides = self.overrides()
        overrides.pop(zone, None)
        action = "override lifted"
        if level is not None:
            until = time.time_ns() + int(hours * HOUR)
            overrides[zone] = Override(LEVELS.index(level), model, until, note)
            action = f"set to {level} for {hours:g} h"
        self._keep(overrides)
        self._alerts.note(zone_name(zone), action, note)

    def announce(self, outlooks: dict[str, Outlook], onset: int, settled: bool) -> dict[str, str]:
        """A level falls only once the row is `settled`. Returns the overrides in force."""
        overrides = self.overrides()
        for zone, override in list(overrides.items()):
            risen = outlooks.get(zone, Outlook()).level > max(override.level, override.model_level)
            if risen or time.time_ns() > override.until:
                del overrides[zone]
                self._keep(overrides)
                why = "The model's level rose above it." if risen else "Its time ran out."
                self._alerts.note(zone_name(zone), "override lapsed", why)
        for zone in self.zones:
            self._zone(zone, outlooks.get(zone, Outlook()), overrides.get(zone), onset, settled)
        if settled and outlooks:
            self._blind([zone for zone in self.zones if outlooks[zone].level == NO_DATA], onset)
        return {zone: LEVELS[override.level] for zone, override in overrides.items()}

    def _keep(self, overrides: dict[str, Override]) -> None:
        self._store.remember("overrides", {zone: asdict(own) for zone, own in overrides.items()})

    def _zone(
        self, zone: str, outlook: Outlook, override: Override | None, onset: int, settled: bool
    ) -> None:
        subject, name = f"zone {zone}", zone_name(zone)
        said, level = self._alerts.said(subject), override.level if override else outlook.level
        if said is None and level < self._least:
            return
        if said and not (settled or override or said.gist[1]) and level < max(said.gist[0], 0):
            return
        details: dict[str, Any] = {"zone": zone, "level": None if level < 0 else LEVELS[level]}
        details |= {"probability": outlook.probability, "overridden": override is not None}
        if level == NO_DATA:
            assert said is not None
            if said.gist[0] != NO_DATA:
                why = (
                    f"Its gauges give no level. This is not an all clear. Before: {said.headline}."
                )
                unknown = replace(said, headline=f"No data: {name}", description=why)
                self._alerts.say(subject, replace(unknown, gist=[level, False], details=details))
            return
        lines = []
        if override:
            until = local(self._site, override.until)
            lines.append(f"Set by an operator until {until}: {override.note.rstrip('.')}.")
        lines.append(f"For the interval from {local(self._site, onset)},")
        lines.append(f"the model's level is {level_name(outlook.level)}.")
        if outlook.probability is not None:
            lines.append(f"The probability of an emergency is {chance(outlook.probability)}.")
        lines += [f"Rain: {outlook.drivers}."] * bool(outlook.drivers)
        notice = Notice(
            kind="rain",
            severity=SEVERITY[level],
            certainty="Likely" if (outlook.probability or 0) > 0.5 else "Possible",
            headline=f"Rain {LEVELS[level] if level else 'alert ended'}: {name}",
            description=" ".join(lines),
            onset=said.onset if said else onset,
            gist=[level, override and override.until],
            areas=self._areas[zone],
            details=details,
        )
        if level >= self._least:
            self._alerts.say(subject, notice)
        else:
            self._alerts.end(subject, notice, "closed" if level else "cleared")

    def _blind(self, zones: list[str], onset: int) -> None:
        names = listing(map(zone_name, zones), 50)
        why = (
            "Its gauges are silent or unusable, or there is no model yet. That does not mean safe."
        )
        self._alerts.fault(BLIND, zones and (f"No rain level for {names}", why, zones), onset)
