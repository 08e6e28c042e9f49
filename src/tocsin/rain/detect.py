"""Turn a site's rain into warnings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from tocsin.errors import InputError
from tocsin.rain.drivers import drivers
from tocsin.rain.levels import NO_DATA, levels_of, memory
from tocsin.rain.method import TooShort
from tocsin.rain.model import RainModel, choose_method, lead_of
from tocsin.rain.network import LEAST_EMERGENCIES, Network, forecast_of
from tocsin.rain.return_period import LEVEL_YEARS
from tocsin.rain.train import kinds_of, model_before, refits, train
from tocsin.rain.warnings import Warnings
from tocsin.readings.words import listing, quoted
from tocsin.site import RainSite
from tocsin.site.zones import REGION

MAX_ROWS = 20_000_000  # of the table of warnings


def detect(
    site: RainSite,
    model: RainModel | None,
    method: str | None,
    options: Mapping[str, Any] | None,
    since: pd.Timestamp | None,
    until: pd.Timestamp | None,
    lead_h: float,
    by_kind: bool,
    seed: int,
    progress: bool,
) -> Warnings:
    if model and (options or method not in (None, model.method)):
        raise InputError(
            f"The model has its own method, {model.method}, and options. Give neither."
        )
    method, options = (model.method, {}) if model else choose_method(site, method, options)
    if model is None and options.get("alpha") is not None:  # the office's own rule needs no past
        model = train(site, method, options, None, (), False, seed)
    whole = Network.of(site)
    lead = lead_of(whole.calendar, lead_h)
    first, stop = _span(whole, lead, since, until)
    kinds = (REGION, *(kinds_of(site, model) if by_kind else ()))
    shape = (stop - first, len(whole.zones), len(kinds))
    if np.prod(shape) > MAX_ROWS:
        raise InputError(f"That is over {MAX_ROWS:,} warnings. Use --since for a shorter period.")
    result = Warnings(
        *(site, whole, method, model, lead, whole.first + lead + np.arange(first, stop), kinds),
        score=np.full(shape, np.nan),
        is_probability=np.zeros(stop - first, bool),
        level=np.full(shape, NO_DATA, np.int8),
        drivers=np.full(shape, None, object),
    )
    used = np.full(stop - first, "", object)
    if model:
        _fill(result, model.copy(), model.network(site), first, stop)
        used[:] = method
    else:
        spans = refits(site, whole, first, stop)
        for begin, end in tqdm(spans, "Training", leave=False, disable=None if progress else True):
            if own := model_before(site, whole, begin, lead, method, options, seed):
                begin, end = max(begin, first), min(end, stop)
                _fill(result, own, whole.only(own.gauges, own.members), begin, end)
                used[begin - first : end - first] = own.method
    if not used.any():
        raise TooShort(
            "There is too little earlier rain to learn from: it takes half a year. Use a model "
            "that was trained on a longer record, or give your own rule under [threshold]."
        )
    result.notes[:] = dict.fromkeys([*_cautions(result, used, lead_h), *result.notes])
    return result


def _span(
    whole: Network, lead: int, since: pd.Timestamp | None, until: pd.Timestamp | None
) -> tuple[int, int]:
    """The rows at whose end the warnings are issued."""
    calendar, shift = whole.calendar, whole.first + lead
    first = 0 if since is None else max(calendar.row_of(since) - shift, 0)
    stop = len(whole) if until is None else min(calendar.row_of(until) - shift, len(whole))
    if first >= stop:
        begin, end = calendar.names(whole.first + np.array([0, len(whole) - 1]))
        raise InputError(
            f"That period has no readings. They run from {begin:%Y-%m-%d} to {end:%Y-%m-%d}."
        )
    return first, stop


def _fill(result: Warnings, model: RainModel, network: Network, first: int, stop: int) -> None:
    """Write into `result` the warnings that are issued at the end of these rows."""
    site, lead = result.site, result.lead
    warm = max(first - memory(network.calendar), 0)
    rows, kept = np.arange(warm, stop), slice(first - warm, None)
    offset = network.first + lead - int(result.rows[0])
    out = slice(first + offset, stop + offset)
    forecast = forecast_of(site, network, lead)
    for number, kind in enumerate(result.kinds):
        try:
            fit = model.fit(site, network, lead, kind)
        except TooShort:
            if kind == REGION:
                raise InputError(
                    f"The model has no fit for {lead * network.calendar.step_h} hours ahead, and "
                    "this site lacks the history to make one. Train it with that --lead."
                ) from None
            result.notes.append(
                f"Levels for {quoted(kind)} are empty where training had fewer than "
                f"{LEAST_EMERGENCIES} intervals with one."
            )
            continue
        if kind != REGION and not fit.method.learns:
            result.notes.append("Levels by kind are empty where they are not learned from history.")
            continue
        score, foreseen = fit.score(network, warm, stop), np.zeros(len(rows), bool)
        if forecast and fit.method.takes_forecasts:
            now = model.fit(site, network, 0, kind)
            foreseen = forecast.covers(network.first + lead + rows)
            combined = fit.combined(now.foreseen(network, forecast, warm, stop), score)
            score[foreseen] = combined[foreseen]
            if foreseen.any() and fit.method.learns and not fit.blend_fitted:
                result.notes.append(
                    "Training had too few past forecasts to learn how good they are, so the "
                    "probabilities that use them are not calibrated."
                )
        if forecast and not foreseen[-1] and out.stop == len(result.rows):
            result.notes.append(
                "No forecast covers the last warning, which rests on measured rain alone."
                if fit.method.takes_forecasts
                else f"The method {model.method} does not use forecasts."
            )
        if kind == REGION:
            of_any = score
        score = np.minimum(score, of_any)
        if not fit.placed and kind == REGION:
            result.notes.append(
                "Too few emergencies have a place. Zones are judged by the region's curve, and "
                "their probabilities are not calibrated."
            )
        cutoffs = fit.cutoffs(site.settings.miss_cost)[:, foreseen * 1]
        level = levels_of(score, cutoffs, network.calendar)
        texts = drivers(fit.method, network, rows, (level > 0) & ~foreseen[:, None])
        if foreseen.any():
            ahead, warned = network.with_forecast(forecast), (level > 0) & foreseen[:, None]
            texts[foreseen] = drivers(now.method, ahead, rows + lead, warned)[foreseen]
        result.score[out, :, number], result.level[out, :, number] = score[kept], level[kept]
        result.drivers[out, :, number], result.is_probability[out] = texts[kept], fit.method.learns


def _cautions(result: Warnings, used: Any, lead_h: float) -> list[str]:
    """`used` names the method of each row."""
    site, model, whole, times = result.site, result.model, result.network, result.times
    lines = []
    if (used == "").any():
        day = times[np.flatnonzero(used == "")[-1]]
        lines.append(f"Up to {day:%Y-%m-%d} there is too little earlier rain to give levels.")
    if (rare := used == "return-period").any():
        years = "{:g}, {:g} and {:g} years".format(*LEVEL_YEARS)
        lead_in = "With no record of emergencies, levels" if site.emergencies is None else "Levels"
        if result.method != "return-period":
            lead_in = (
                f"Up to {times[rare][-1]:%Y-%m-%d} emergencies are too few to learn from: levels"
            )
        lines.append(
            f"{lead_in} come from each gauge's own return periods ({years}). No probability is "
            "claimed."
        )
    if model and model.options.get("alpha"):
        lines.append("Levels come from the site's own rule. No probability is claimed.")
    elif model and (seen := result.rows < model.stop).any():
        lines.append(
            f"Warnings up to {times[seen][-1]:%Y-%m-%d} fall in the model's training period, and "
            "look better than it is."
        )
    if result.lead and not result.is_probability.all():
        lines.append("Without a forecast, such levels say only how heavy the rain has been so far.")
    if (hours := result.lead * whole.calendar.step_h) != lead_h:
        lines.append(f"The lead time is rounded up to whole intervals: {hours} hours.")
    if site.settings.forecast and not result.lead:
        lines.append("The forecast is not used without a lead time.")
    if model and (new := sorted(set(whole.gauges) - set(model.gauges))):
        lines.append(f"New since training, and used only to fill gaps: {listing(new)}.")
    blind = (result.level[:, :, 0] == NO_DATA) & (used != "")[:, None]
    if blind.any():
        lines.append(
            f"Levels are empty at {blind.any(axis=1).sum():,} times, when no gauge of a zone was "
            "reading. Empty does not mean safe."
        )
    return lines
