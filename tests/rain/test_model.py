import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import valley
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from valley import RAIN, SENSORS, SINCE, UNTIL

import tocsin
from tocsin import InputError
from tocsin.rain.logistic import fit_logistic
from tocsin.rain.method import make_method


@pytest.mark.parametrize("method", ["default", "threshold", "return-period", "svm", "mlp"])
def test_a_saved_model_gives_the_same_warnings_with_no_history(method, tmp_path):
    options = {"epochs": 2} if method == "mlp" else {}
    model = tocsin.train(valley.site(), method=method, until=UNTIL, options=options)
    model.save(tmp_path / "m")
    for lead_h in (0, 24):
        run = {"since": SINCE, "lead_h": lead_h}
        loaded = valley.table(valley.site(RAIN["2021-06-01":], None), model=tmp_path / "m", **run)
        assert_frame_equal(loaded, valley.table(valley.site(), model=model, **run))


def test_format_1_opens():
    """The file is from `train` on the valley. 100 mm at one gauge then gave these figures."""
    rain = pd.DataFrame(0.0, RAIN.index[-100:], RAIN.columns)
    rain.loc["2024-12-31", "G01"] = 100.0
    model = Path(__file__).with_name("valley-1.model")
    last = valley.table(valley.site(rain, None), model=model).iloc[-1]
    assert (last.level, last.probability) == ("advisory", pytest.approx(0.1159, rel=1e-3))


def test_another_lead_is_fitted_from_the_training_period_alone():
    short, long = (tocsin.train(valley.site(), until=UNTIL, leads_h=h) for h in ([], [72]))
    tables = [valley.table(valley.site(), model=model, lead_h=72) for model in (short, long)]
    assert_frame_equal(*tables)
    with pytest.raises(InputError, match="no fit for 72 hours"):
        tocsin.detect(valley.site(RAIN, None), model=short, lead_h=72)


def test_a_model_refuses_another_site():
    model = tocsin.train(valley.site())
    renamed = valley.site(RAIN.add_prefix("X"), sensors=SENSORS.assign(id="X" + SENSORS.id))
    with pytest.raises(InputError, match="other gauges"):
        tocsin.detect(renamed, model=model)
    with pytest.raises(InputError, match="other zones"):
        tocsin.detect(valley.site(sensors=SENSORS.assign(lon=SENSORS.lon + 2)), model=model)


def test_files_that_are_not_models(tmp_path):
    tocsin.train(valley.site()).save(path := tmp_path / "m")
    for content in (path.read_bytes()[:2000], pickle.dumps({}), b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a rain model"):
            tocsin.RainModel.load(path)


@pytest.fixture(scope="module")
def cases():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20_000, 3))
    chance = 1 / (1 + np.exp(1 - features @ [2.0, 1.0, -0.5]))
    return (
        features,
        chance,
        rng.random(len(chance)),
        np.ones(len(chance)),
        np.zeros(len(chance), int),
    )


def test_the_regression_agrees_with_scikit_learn(cases):
    features, chance, luck, *rest = cases
    slopes, intercept, _ = fit_logistic(features, luck < chance, *rest, 1)
    theirs = LogisticRegression().fit(features[:, :2], luck < chance)
    assert [*slopes, *intercept] == pytest.approx(
        [*theirs.coef_[0], 0, *theirs.intercept_], abs=0.01
    )


def test_the_ceiling_finds_the_share_that_is_recorded(cases):
    features, chance, luck, *rest = cases
    slopes, _, ceiling = fit_logistic(
        features * [1, 1, -1], luck < 0.5 * chance, *rest, 1, capped=True
    )
    assert [*slopes, ceiling] == pytest.approx([2, 1, 0.5, 0.5], rel=0.12)


def test_a_word_is_no_value_for_an_option():
    with pytest.raises(tocsin.InputError, match="days must be a whole number"):
        make_method("svm", days="three")
