"""Running the study, and writing it out."""

import base64
import os
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tocsin.errors import InputError
from tocsin.rain.network import Labels, Network
from tocsin.rain.paper import Cnn
from tocsin.rain.paper.sampling import Storms
from tocsin.readings.output import together, write_bytes, write_table, write_text
from tocsin.readings.times import Ints, parse_time, zone_of
from tocsin.report.kit import render
from tocsin.site import RainSite, Site
from tocsin.site.zones import REGION
from tocsin.studies.rain import protocol, tables
from tocsin.studies.rain.entrants import Answer, Entrant, baselines
from tocsin.studies.rain.protocol import Entry, Plan, Split

TABLES = ("runs", "summary", "later", "comparisons", "paper")
FILES = (
    *(f"{name}.csv" for name in TABLES),
    *(f"{measure}.png" for measure in tables.MEASURES),
    "report.html",
)
PROTOCOLS = {"balanced": "Balanced", "original": "Natural balance", "later": "Later years"}
Contest = tuple[list[Split], dict[Entry, Entrant]]


@dataclass(frozen=True, eq=False)
class RainStudy:
    """Scores are shares of 1. The zone `all` is the region; with none, the zones are pooled."""

    site: RainSite
    plan: Plan
    facts: dict[str, Any]  # about the record and its split
    runs: pd.DataFrame  # cross-validated, for each experiment, model, k, batch size and zone
    summary: pd.DataFrame  # their mean and variance over the batch sizes
    later: pd.DataFrame  # on later years, at the natural balance
    comparisons: pd.DataFrame  # against the best single threshold, with paired intervals
    paper: pd.DataFrame  # the paper's figures beside ours

    def lines(self) -> list[str]:
        """The findings in words."""
        lines = []
        for name, rows in self.comparisons.groupby("protocol", sort=False):
            own = rows.set_index("model")
            f1 = own["f1"]
            lead, low, high = 100 * own.filter(like="lead").loc["default"].to_numpy(float)
            lines.append(
                f"{PROTOCOLS[str(name)]}: F1 is {f1['cnn']:.1%} for the CNN, {f1['any-rain']:.1%} "
                f"for any-rain, {f1['threshold']:.1%} for the best single threshold and "
                f"{f1['default']:.1%} for the default. The default less the threshold is "
                f"{lead:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
                + (", which may be chance." if low <= 0 <= high else ".")
            )
        return lines

    @together()
    def write(self, folder: str | os.PathLike[str]) -> None:
        """The tables, the box plots and a report that needs no network: `FILES`."""
        from tocsin.studies.rain.figures import box_plots

        for name in TABLES:
            write_table(getattr(self, name).round(6), Path(folder, f"{name}.csv"))
        pictures = {}
        for measure in tables.MEASURES:
            picture = box_plots(self.runs[self.runs["zone"] == REGION], measure)
            write_bytes(Path(folder, f"{measure}.png"), picture)
            pictures[measure] = base64.b64encode(picture).decode()
        rows = {name: _records(getattr(self, name)) for name in TABLES}
        page = render(
            "study.html",
            None,
            {},
            site=self.site,
            study=self,
            pictures=pictures,
            protocols=PROTOCOLS,
            experiments=protocol.EXPERIMENTS,
            unquantized=protocol.UNQUANTIZED,
            quick=self.plan == protocol.QUICK,
            **rows,
        )
        write_text(Path(folder, "report.html"), page)


def study_rain(
    site: Site,
    *,
    test_since: str | date | None = None,
    quick: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> RainStudy:
    """Repeat the rain paper's experiments, beside baselines, and test them on later years.

    Those start at `test_since`, and are by default the last third of the record's years.
    """
    if not isinstance(site, RainSite) or site.emergencies is None:
        raise InputError('The study needs a site with hazard = "rain" and a record of emergencies.')
    plan, network = protocol.QUICK if quick else Plan(), Network.of(site)
    storms = Storms.of(network, Labels.of(site, network), max(plan.days))
    rng, rules = np.random.default_rng(seed), baselines(network)
    past, future = _later_years(network, storms, test_since)
    # The later years go first, since too short a past is found out only in fitting.
    contests = {"later": ([(past, future)], protocol.later_entrants(network, plan, rules))}
    for balance, name in protocol.UNQUANTIZED.items():
        contests[name] = (
            protocol.cross_validation(storms, plan, balance, rng),
            protocol.paper_entrants(network, plan, rules, balance),
        )
    trials = _trials(storms, contests, seed, progress)

    crossed = [trials[name].table(network.zones) for name in protocol.UNQUANTIZED.values()]
    runs = pd.concat(crossed, ignore_index=True)
    comparisons = []
    for name in PROTOCOLS:
        cnn = Entry("balanced" if name == "later" else name, "cnn", 1, Cnn.batch_size)
        entries = [cnn, *(entry for entry in trials[name].answers if entry.model in rules)]
        comparisons += [{"protocol": name, **row} for row in trials[name].compared(entries, seed)]
    struck = storms.labels.struck[:, -1] == 1
    facts = {
        "gauges": len(network.gauges),
        "unit": "days" if network.calendar.daily else f"{network.calendar.step_h}-hour intervals",
        "rows": int(storms.known.sum()),
        "emergencies": int(struck.sum()),
        "storms": len(storms.struck),
        "test_since": _dates(network, future[:1])[0].date(),
        "trained_on": int(struck[past].sum()),
        "tested_on": int(struck[future].sum()),
    }
    return RainStudy(
        site,
        plan,
        facts,
        runs,
        tables.summary(runs),
        trials["later"].table(network.zones, ranked=True),
        tables.framed(comparisons),
        tables.beside_paper(runs[runs["zone"] == REGION]),
    )


def _later_years(network: Network, storms: Storms, since: str | date | None) -> Split:
    rows, calendar = np.flatnonzero(storms.known), network.calendar
    if since is None:
        years = np.unique(_dates(network, rows).year)
        if len(years) < 2:
            raise InputError("The record lies in one year. Say where to split with --test-since.")
        since = date(years[-round(len(years) / 3)], 1, 1)
    first = calendar.row_of(parse_time(since, calendar.timezone)) - network.first
    test = storms.known & (np.arange(len(network)) >= first)
    train = storms.clear_of(test)
    for side, name in ((train, "before"), (test, "from")):
        if not (storms.labels.struck[side, -1] == 1).any():
            raise InputError(f"There is no emergency {name} {since}. Choose another --test-since.")
    return train, np.flatnonzero(test)


def _dates(network: Network, rows: Ints) -> pd.DatetimeIndex:
    names = network.calendar.names(network.first + rows)
    return names if names.tz is None else names.tz_convert(zone_of(network.calendar.timezone))


def _trials(
    storms: Storms, contests: dict[str, Contest], seed: int, progress: bool
) -> dict[str, tables.Trial]:
    work = sum(
        int(train.sum()) * len(own) for splits, own in contests.values() for train, _ in splits
    )
    shape = "Training: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    trials = {}
    with (
        tqdm(total=work, bar_format=shape, disable=not progress or None, leave=False) as bar,
        threadpool_limits(1, "blas"),  # its threads only slow down such small fits
    ):
        for name, (splits, entrants) in contests.items():
            answers: dict[Entry, list[Answer]] = {entry: [] for entry in entrants}
            for index, (train, test) in enumerate(splits, start=seed * len(splits)):
                labels = storms.labels.only(train)
                for entry, entrant in entrants.items():
                    answers[entry].append(entrant(labels, test, index))
                    bar.update(int(train.sum()))
            rows = np.concatenate([test for _, test in splits])
            joined = {entry: Answer.joined(parts) for entry, parts in answers.items()}
            trials[name] = tables.Trial(storms.labels.struck[rows], storms.number[rows], joined)
    return trials


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """With None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
