"""A planned network, and a trained gas model, in words."""

from typing import TYPE_CHECKING

import numpy as np

from tocsin.release.placement.place import Placement
from tocsin.release.scenarios.ensemble import Span
from tocsin.report.prose import number, percent

if TYPE_CHECKING:
    from tocsin.release.trained.model import GasModel

LAYOUTS = {
    "file": "from the site's list",
    "streets": "along the streets",
    "fence": "along the fence",
    "grid": "on a grid",
}
GOALS = (0.5, 0.8, 0.9, 0.95)


def findings(placement: Placement) -> list[str]:
    scores, own, curve = placement.scores, placement.ensemble, placement.curve
    count, kept = len(placement.chosen), int(placement.candidates["kept"].sum())
    network = f"{count} sensor{'s' * (count != 1)}" + f", {count - kept} of them new," * bool(kept)
    window = f"{number(own.rows * own.interval_s / 60, 3)} min"
    lines = [f"{network} would see {percent(scores['detected'])} of releases within {window}"]
    if placement.site.sources is not None:
        lines[0] += f", and name the right source for {percent(scores['right_source'])}."
    elif scores["detected"]:
        lines[0] += f", and place those to a median {number(scores['median_error_m'])} m."
    else:
        lines[0] += "."
    lines.append(f"With the worst one lost, they see {percent(scores['detected_one_lost'])}.")
    seen = curve.set_index("sensors")["detected"]
    goals = [goal for goal in GOALS if not kept or goal > seen.iloc[0]]
    said = [f"{goal:.0%} takes {seen.ge(goal).idxmax()}" for goal in goals if seen.max() >= goal]
    if len(said) < len(goals):
        said.append(f"{seen.index[-1]} sensors see {percent(seen.iloc[-1])}")
    if said:
        lines.append(f"Sensors needed to see a share of releases: {'; '.join(said)}.")
    if placement.request.budget:
        lines.append(f"The cost is {scores['cost']:,.10g} of {placement.request.budget:,.10g}.")
    if proof := placement.proof:
        gap = np.ceil(1000 * proof.gap - 1e-3) / 10
        lines.append(
            f"On the planning scenarios, the objective is proven within {abs(gap):g}% of the best."
        )
    return lines


def assumptions(placement: Placement) -> list[str]:
    site, own = placement.site, placement.ensemble
    unit, design = site.unit or "mg/m3", site.design
    where = "anywhere" if site.sources is None else f"{len(site.sources):,} listed sources"
    noise = f"{number(own.sensor.noise)} {unit}"
    if design.noise is None and site.has_readings:
        noise += ", as in the site's readings"
    return [
        f"Planned for {_span(own.rate_kg_h)} kg/h over {_span(own.duration_s, 60)} min from "
        f"{where}, with noise of {noise}. Set these under [design] in the site file.",
        f"Chosen by the method {placement.request.method} among "
        f"{(~placement.candidates['kept']).sum():,} candidates {LAYOUTS[placement.layout]}.",
    ]


def cautions(placement: Placement) -> list[str]:
    site, calm = placement.site, placement.ensemble.rose.calm
    lines = []
    if site.wind_rose is None and site.wind is None:
        lines.append("The site has no wind_rose or wind record: every direction is taken alike.")
    elif site.wind_rose is None and site.wind:
        days = len(site.wind.values) * site.wind.interval_s / 86400
        if days < 300:
            lines.append(
                f"The winds are from only {number(days)} days. A year's wind_rose is safer."
            )
    if calm >= 0.01:
        lines.append(f"The air is calm {calm:.0%} of the time, which these scores leave out.")
    if site.design.noise is None and not site.has_readings:
        lines.append("The sensors' noise is a guess, and the scores hang on it.")
    if site.sensors is not None and not placement.request.keep:
        lines.append("The site's own sensors are left out. To add to them, use --keep.")
    if placement.request.count and len(placement.chosen) < placement.request.count:
        lines.append(f"The budget does not reach to {placement.request.count} sensors.")
    if placement.model.patchy:
        lines.append("The imported responses are of a few places. Away from them, all is a guess.")
    else:
        lines += placement.model.notes
    return [*lines, *placement.ensemble.rose.notes, *site.notes]


def model_lines(model: "GasModel") -> list[str]:
    if model.method == "default":
        return [
            "The default method learns as it goes, and needs no scenarios. Its dispersion model, "
            f"{model.options['dispersion']}, is ready."
        ]
    names = f", and names one of {len(model.sources)} listed sources" * bool(model.sources)
    return [
        f"The method {model.method} watches {len(model.sensors)} sensors in windows of "
        f"{number(model.rows * model.interval_s / 60, 3)} min{names}. It takes a reading's noise "
        f"as {number(model.noise)} {model.unit}.",
        "The default method is more accurate on field data, and gives rates and probabilities.",
    ]


def _span(span: Span, unit: float = 1.0) -> str:
    return " to ".join(dict.fromkeys(number(end / unit, 3) for end in span))
