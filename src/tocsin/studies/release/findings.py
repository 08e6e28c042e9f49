"""Each finding of the paper, beside ours."""

import pandas as pd

from tocsin.studies.release.city import SOURCES
from tocsin.studies.release.plan import LARGE, MILD, SENSORS
from tocsin.studies.release.protocol import CROSSINGS

GOOD, BLOCK_M = 0.99, 110.0


def needed(localization: pd.DataFrame, accuracy: float = GOOD) -> pd.DataFrame:
    """The fewest sensors that reach this accuracy, by simulator and noise. Empty if none do."""
    enough = localization["sensors"].where(localization["accuracy"] >= accuracy)
    keys = [localization[name] for name in ("simulator", "noise", "method")]
    return enough.groupby(keys).min().unstack("method").sort_index(ascending=[False, True])


def findings(localization: pd.DataFrame, detection: pd.DataFrame) -> pd.DataFrame:
    """`agrees` is judged by the rule that `ours` states."""
    perfect = needed(localization, 1.0)["svm-max"]
    right = localization.set_index(["simulator", "noise", "method", "sensors"]).sort_index()
    accuracy, rows = right["accuracy"], []

    def takes(count: float) -> str:
        return "It is never perfect" if pd.isna(count) else f"It takes {count:.0f}"

    for noise, name, count in ((MILD, "mild", 4), (LARGE, "large", 5)):
        ours = perfect.loc["particles", noise]
        paper = (
            f"With maximum features and {name} noise, {count} sensors localize perfectly on QUIC."
        )
        rows.append((paper, f"{takes(ours)} on particles.", ours == count))

    large = accuracy.loc["lattice", LARGE, "svm-max"]
    stalled = large.loc[SENSORS:12]
    ours = f"It is {stalled.min():.1%} to {stalled.max():.1%} before 13, and {large[13]:.1%} there."
    paper = "On lattice data with large noise, accuracy stalls from 5 sensors until 13."
    rows.append((paper, ours, large[13] - stalled.max() > 0.02))

    places = " ".join(right["at"].loc[:, [MILD, LARGE], "svm-max", SENSORS]).split()
    xy = CROSSINGS[["x_m", "y_m"]]
    away = pd.concat([(xy.loc[places] - xy.loc[one]).abs().sum(axis=1) for one in SOURCES], axis=1)
    on, beside = ((away.min(axis=1) <= reach).sum() for reach in (0, BLOCK_M))
    ours = f"Of {len(places)} in four networks, {on} are on one and {beside - on} a block away."
    rows.append(("Chosen sensors lie on or beside the sources.", ours, beside == len(places)))

    means = accuracy.loc["particles", [MILD, LARGE]].groupby("method").mean()
    ours = f"Over all counts, accuracy is {means['svm-mean']:.1%} against {means['svm-max']:.1%}."
    paper = "Mean features localize worse than maximum features on QUIC."
    rows.append((paper, ours, means["svm-mean"] < means["svm-max"]))

    machines = detection[detection["method"] != "threshold"]
    seen = machines.groupby(["noise", "method"])["detected"].mean()
    mild, loud = seen.loc[MILD].mean(), seen.loc[LARGE].mean()
    ours = f"Over all counts it sees {mild:.1%} of releases at mild noise, and {loud:.1%} at large."
    rows.append(("One-class detection is good only at mild noise.", ours, loud < mild - 0.1))
    mean, highest = (seen.loc[LARGE, f"one-class-{form}"] for form in ("mean", "max"))
    paper = "Under large noise, mean features detect better than maximum features."
    rows.append((paper, f"They see {mean:.1%} against {highest:.1%}.", mean > highest))
    worst = machines["false_alarms"].max()
    paper = "False alarms stay very rare, however many sensors there are."
    rows.append((paper, f"At most {worst:.2%} of quiet windows alarm.", worst < 0.01))

    swept = accuracy.xs(SENSORS, level="sensors").groupby("method").mean()
    ours = f"Over the sweep, 5 sensors score {swept['svm-max']:.1%} against {swept['markov']:.1%}."
    rows.append(
        (
            "The SVM bears noise better than the Markov method.",
            ours,
            swept["svm-max"] > swept["markov"],
        )
    )
    return pd.DataFrame(rows, columns=["paper", "ours", "agrees"])
