"""`detect` itself, with no training, on the windows of the release study's hard test.

Each window is set into a long record of minute means, with hours of noise between. It needs the
study's runs, which take most of an hour unless they are cached.
"""

import numpy as np
import pandas as pd

import tocsin
from tocsin.dispersion.workers import Workers
from tocsin.studies.release.city import INTERVAL_S, SOURCES, City
from tocsin.studies.release.hard import HardTest
from tocsin.studies.release.plan import FALSE_ALARMS, LARGE, Plan
from tocsin.studies.release.protocol import CROSSINGS, Protocol

SLOT, WINDOW, LOCATED = 300, 15, 80  # minutes for each release, and of its window; releases


def events_in(test, noise, method, count, **keys):
    """For each release its events, and the false ones for each 1,000 quiet windows."""
    sensors, per_minute = test.placed(noise, method), round(60 / INTERVAL_S)
    gas = test.gas[:count, sensors].reshape(count, len(sensors), WINDOW, per_minute).mean(axis=3)
    slots = np.pad(gas, ((0, 0), (0, 0), (SLOT - WINDOW - 60, 60))).transpose(0, 2, 1)
    values = np.random.default_rng(0).normal(slots, noise * test.mild / np.sqrt(per_minute))
    times = pd.date_range("2024", periods=count * SLOT, freq="min", tz="UTC", name="time")
    readings = pd.DataFrame(values.reshape(len(times), -1), times, CROSSINGS.index[sensors])
    wind = pd.DataFrame(test.vane[:count].repeat(SLOT, 0), times, ["wind_from_deg", "wind_speed"])
    keys = dict(test.city.site.settings) | {
        "sensors": CROSSINGS.iloc[sensors].reset_index(),
        "readings": {"file": readings, "unit": "mg/m3"},
        "wind": {"file": wind, "height_m": 10} if method == "bayes with wind" else None,
        "wind_rose": None,
        "false_alarms_per_year": FALSE_ALARMS * 365 * 1440 / WINDOW,
    } | keys  # fmt: skip
    found, false = [[] for _ in range(count)], 0
    for event in tocsin.detect(tocsin.Site.build(**keys), progress=True):
        slot, minute = divmod((event.detected_at - times[0]) // pd.Timedelta(minutes=1), SLOT)
        if SLOT - WINDOW - 60 < minute <= SLOT - 55:
            found[slot].append(event)
        else:
            false += 1
    return found, 1000 * false / (count * (SLOT / WINDOW - 1))


if __name__ == "__main__":
    plan = Plan()
    city = City(plan.lattice_cell_m, None, None, Workers(progress=True))
    test = HardTest(city, Protocol(city, "lattice", plan, 0).mild, plan, 0)
    found, false = events_in(test, LARGE, "bayes", plan.tests, sensors=None)
    missed = np.mean([not events for events in found])
    print(f"Large noise: {missed:.1%} missed, {false:.2f} false alarms in 1,000", flush=True)
    for method in ("bayes with wind", "bayes"):
        found, _ = events_in(test, plan.noises[0], method, LOCATED)
        true = np.array(SOURCES)[test.plumes[:LOCATED] % len(SOURCES)]
        first = [
            (events[0].findings[0], one) for events, one in zip(found, true, strict=True) if events
        ]
        right = sum(max(f.chances, key=f.chances.get, default=None) == one for f, one in first)
        named = pd.DataFrame(
            [(f.probability, f.source == one) for f, one in first if f.source],
            columns=["p", "right"],
        )
        sure = named[named["p"] > 0.9]
        print(
            f"Least noise, as for {method}: {len(first)} of {LOCATED} are seen,",
            f"the likeliest source is right in {right},",
            f"{named['right'].sum()} of {len(named)} named are right, at {named['p'].mean():.0%},",
            f"and {sure['right'].sum()} of {len(sure)} over 90%",
            flush=True,
        )
