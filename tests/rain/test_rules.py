"""The methods that are not learned from emergencies, and the fitted rule."""

import numpy as np
import pandas as pd
import pytest
import valley
from valley import RAIN

import tocsin


def test_an_offices_rule_is_applied_as_written():
    rain, _ = valley.hourly()
    rule = {"alpha": 14.0, "beta": 0.5, "longest_h": 6}
    warnings = tocsin.detect(valley.site(rain, None, threshold=rule))
    totals = [
        rain.rolling(d, min_periods=1).sum().max(axis=1) / d / (14 * d**-0.5) for d in (1, 2, 3, 6)
    ]
    ratio = np.max(totals, axis=0)
    assert warnings.score[:, -1, 0] == pytest.approx(ratio, abs=1e-5)
    rows = warnings.to_dataframe().query("zone == 'all'")
    assert rows.level[ratio > 1].isin(["watch", "warning"]).all()
    assert rows.probability.isna().all()


@pytest.mark.parametrize(
    "options", [{"alpha": 0}, {"alpha": True}, {"beta": -0.39}, {"longest_h": "days"}]
)
def test_a_rule_that_cannot_be_is_refused(options):
    with pytest.raises(tocsin.InputError, match=f"{next(iter(options))} must be a number"):
        tocsin.detect(valley.site(), method="threshold", options={"alpha": 9, "beta": 0} | options)


def test_a_rule_for_short_bursts_is_not_applied_to_days():
    with pytest.raises(tocsin.InputError, match="up to 6 h of rain"):
        tocsin.detect(valley.site(RAIN, None, threshold={"alpha": 9, "beta": 0.5, "longest_h": 6}))


def test_fitting_recovers_the_rule_that_made_the_emergencies():
    rain = RAIN[["G01"]]
    over = [rain.G01.rolling(d).sum() > 9 * (24 * d) ** 0.4 for d in (1, 2, 3, 4, 5)]
    days = pd.DataFrame({"time": rain.index[np.any(over, axis=0)]})
    model = tocsin.train(valley.site(rain, days, sensors=None), method="threshold")
    assert model.fits[0, "all"].method.rule_ == pytest.approx([9, 0.6], rel=0.03)


def test_return_levels_match_an_exponential_climate():
    """With 100 wet days a year of mean m, the daily total of T years is m ln(100 T)."""
    rng, days = np.random.default_rng(1), pd.date_range("1900-01-01", "2019-12-31", name="date")
    wet = rng.random((len(days), 2)) < 100 / 365.25
    rain = pd.DataFrame(wet * rng.exponential([8, 20], wet.shape), days, ["Dry", "Wet"])
    rain["2019-01-01":] = 0.0
    rain.loc["2019-03-01", "Dry"] = rain.loc["2019-06-01", "Wet"] = 8 * np.log(100 * 10)
    site = valley.site(rain.round(1), None, sensors=None)
    warnings = tocsin.detect(site, model=tocsin.train(site, until="2018-12-31"), since="2019-01-01")
    years = pd.Series(warnings.score[:, 0, 0], warnings.times)
    assert years["2019-03-01"] == pytest.approx(10, rel=0.35)
    rows = warnings.to_dataframe().set_index("time")
    assert list(rows.level[["2019-03-01", "2019-06-01"]]) == ["watch", "none"]
    assert rows.probability.isna().all()
    assert "No probability is claimed" in warnings.notes[0]
