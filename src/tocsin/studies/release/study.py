"""Running the study, and writing it out."""

import base64
import io
import os
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tocsin.dispersion.workers import Workers
from tocsin.readings.output import together, write_bytes, write_table, write_text
from tocsin.report.kit import render
from tocsin.site import GasSite
from tocsin.studies.release import findings
from tocsin.studies.release.city import ROSE, SOURCES, City
from tocsin.studies.release.hard import HardTest
from tocsin.studies.release.plan import LARGE, MILD, QUICK, Plan
from tocsin.studies.release.protocol import CROSSINGS, Protocol, Row

TABLES = ("findings", "needed", "localization", "detection", "hard_localization", "hard_detection")
FIGURES = {
    "city": "figure-1.png",
    "profiles": "figure-2.png",
    "localization": "figure-3.png",
    "detection": "figure-4.png",
    "noise": "figure-5.png",
    "hard": "hard-test.png",
}
FILES = (*(f"{name}.csv" for name in TABLES), *FIGURES.values(), "report.html")
OFTEN = 0.1  # the SVM's errors, at the noise on which the hard test is judged
CENTRE, DOWNWIND = "C3", "D3"


@dataclass(frozen=True, eq=False)
class ReleaseStudy:
    """Noise is in units of the paper's mild one, and scores are shares of 1."""

    site: GasSite
    plan: Plan
    mild: dict[str, float]  # in mg/m3, for each simulator
    downwind: pd.DataFrame = field(repr=False)  # a block from the centre, in the last wind
    localization: pd.DataFrame = field(repr=False)  # by simulator, noise, method and sensors
    detection: pd.DataFrame = field(repr=False)
    hard_localization: pd.DataFrame = field(repr=False)  # `ratio` is over the SVM's errors
    hard_detection: pd.DataFrame = field(repr=False)

    @property
    def findings(self) -> pd.DataFrame:
        return findings.findings(self.localization, self.detection)

    @property
    def needed(self) -> pd.DataFrame:
        """The fewest sensors with which each method is right 99% of the time."""
        return findings.needed(self.localization).reset_index()

    def lines(self) -> list[str]:
        """The findings in words."""
        needed, agreed = self.needed, self.findings["agrees"]
        ours, theirs = needed["bayes"], needed[["svm-max", "svm-mean"]].min(axis=1)
        reached = ours.notna() | theirs.notna()
        lines = [
            f"{agreed.sum()} of the paper's {len(agreed)} findings come out the same here.",
            "To be right 99% of the time, the default placement with the Bayesian localizer needs "
            f"no more sensors than the better SVM in {(ours <= theirs.fillna(ours)).sum()} of the "
            f"{reached.sum()} cases where either gets there, and fewer in "
            f"{(ours < theirs.fillna(len(CROSSINGS) + 1)).sum()}.",
        ]
        table = self.hard_localization
        machine = table[table["method"] == "svm"]
        often = machine.loc[machine["errors"] >= OFTEN, "noise"]
        level = often.min() if len(often) else machine["noise"].max()
        for what, rows in (
            (
                f"at {level:.2g} times the mild noise, the wrong source",
                table[table["noise"] == level],
            ),
            ("at large noise, missed", self.hard_detection.query(f"noise == {LARGE}")),
        ):
            rival, *others = rows.to_dict("records")
            form = "{method} {errors:.0%}"
            ratio = form + ", or {ratio:.2f} of that ({ratio_low:.2f} to {ratio_high:.2f})"
            said = [form.format_map(rival), *map(ratio.format_map, others)]
            lines.append(f"Hard test, {what}: {'; '.join(said)}.")
        return lines

    @together()
    def write(self, folder: str | os.PathLike[str]) -> None:
        """The tables, the figures and a report that needs no network: `FILES`."""
        from tocsin.studies.release import figures

        tables, pictures = {name: getattr(self, name) for name in TABLES}, {}
        for name, table in tables.items():
            write_table(table.round(4), Path(folder, f"{name}.csv"))
        for name, file in FIGURES.items():
            getattr(figures, name)(self).savefig(stream := io.BytesIO(), format="png", dpi=140)
            write_bytes(Path(folder, file), stream.getvalue())
            pictures[name] = base64.b64encode(stream.getvalue()).decode()
        rows = {name: table.to_dict("records") for name, table in (tables | {"rose": ROSE}).items()}
        facts = {
            "site": self.site,
            "study": self,
            "pictures": pictures,
            "quick": self.plan == QUICK,
        }
        write_text(
            Path(folder, "report.html"), render("study_release.html", None, {}, **facts, **rows)
        )


def study_release(plan: Plan, seed: int, workers: Workers) -> ReleaseStudy:
    city = City(plan.lattice_cell_m, plan.particle_cell_m, plan.particles, workers)
    protocols = {name: Protocol(city, name, plan, seed) for name in ("particles", "lattice")}
    mild = {name: protocol.mild for name, protocol in protocols.items()}
    test = HardTest(city, mild["lattice"], plan, seed)
    cases, quiet = list(product(protocols.values(), plan.noises)), not workers.progress or None
    found, seen, wrong, missed = (list[Row]() for _ in range(4))
    with threadpool_limits(1, "blas"):  # its threads only slow down such small fits
        for protocol, noise in tqdm(cases, "The paper's protocol", leave=False, disable=quiet):
            rows = protocol.at(noise, noise in (MILD, LARGE))
            found, seen = found + rows[0], seen + rows[1]
        for noise in tqdm(plan.noises, "The hard test", leave=False, disable=quiet):
            often = any(row["method"] == "svm" and row["errors"] >= OFTEN for row in wrong)
            if not often or noise in (MILD, LARGE):
                wrong += test.localization(noise)
            missed += test.detection(noise) if noise in (MILD, LARGE) else []
    at = SOURCES.index(CENTRE) - len(SOURCES), CROSSINGS.index.get_loc(DOWNWIND)
    downwind = pd.DataFrame({name: protocol.gas[at] for name, protocol in protocols.items()})
    tables = (pd.DataFrame(rows) for rows in (found, seen, wrong, missed))
    return ReleaseStudy(city.site, plan, mild, downwind, *tables)
