from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pad
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import tocsin
from tocsin.cli import main
from tocsin.release import excess
from tocsin.release.trained import (
    BayesLocalizer,
    Features,
    MarkovLocalizer,
    MatchedDetector,
    OneClassDetector,
    SvmLocalizer,
    ThresholdDetector,
)


def windows(count, noise=1.0, seed=0):
    """A bump at one of three sensors, the gas alone, and which it is."""
    source = np.arange(count) % 3
    gas = np.eye(3)[source][..., None] * 3 * np.exp(-(((np.arange(20) - 8) / 3) ** 2))
    return gas + np.random.default_rng(seed).normal(0, noise, gas.shape), gas, source


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("samples", [1, 5, 3, 0, 2, 4]),
        ("blocks", [3, 3, 1, 4]),
        ("mean", [3, 2]),
        ("max", [5, 1, 4, 2]),
    ],
)
def test_the_four_feature_forms(form, expected):
    window = np.array([[[1, 5, 3], [0, 2, 4]]])
    assert Features(form, block=2).fit(window).transform(window)[0] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [SvmLocalizer(), OneClassDetector(0.1)])
def test_scikit_learn_s_own_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize(("kernel", "theirs"), [("gaussian", "rbf"), ("polynomial", "poly")])
def test_the_tournaments_agree_with_libsvm(kernel, theirs):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 4
    X = rng.normal(size=(600, 3)) + 1.5 * rng.normal(size=(4, 3))[y]
    X -= X[:300].mean(axis=0)
    peer = SVC(C=10, kernel=theirs, degree=2, coef0=1, gamma=1 / X[:300].var(axis=0).sum())
    named = {
        scheme: SvmLocalizer(kernel, multiclass=scheme).fit(X[:300], y[:300]).predict(X[300:])
        for scheme in ("one-against-one", "one-against-all", "dag")
    }
    pairs, rest = (
        p.fit(X[:300], y[:300]).predict(X[300:]) for p in (peer, OneVsRestClassifier(peer))
    )
    assert (named["one-against-one"] == pairs).mean() > 0.995
    assert (named["one-against-all"] == rest).mean() > 0.995
    assert (named["dag"] == pairs).mean() > 0.98  # they differ only where no source wins all


def test_each_localizer_works_in_scikit_learn_s_tools():
    X, _, y = windows(150, 0.4)
    for model in (
        make_pipeline(Features(), SvmLocalizer()),
        MarkovLocalizer(),
        BayesLocalizer(0.4),
    ):
        assert cross_val_score(clone(model), X, y, cv=3).min() > 0.95


def test_the_markov_divergence_by_hand():
    chain = MarkovLocalizer(2).fit(np.tile([0.0, 0, 9], (1, 1, 400)), ["a"])
    # The law leaves 0 half of the time and always leaves 9. This window always leaves both.
    window = np.append(np.tile([0.0, 9], 599), [0, 9])[None, None]
    assert chain.divergences(window).item() == pytest.approx(np.log(2) / 2, abs=0.003)


def test_with_no_model_error_bayes_is_exact():
    X, gas, y = windows(90, noise=5)
    log_l = norm.logpdf(X[:, None], gas[:3], 5).sum(axis=(2, 3))
    exact = np.exp(log_l - np.logaddexp.reduce(log_l, axis=1, keepdims=True))
    rule = BayesLocalizer(5, 1, 0).fit(gas[:3], y[:3])
    np.testing.assert_allclose(rule.predict_proba(X), exact, atol=1e-4)


def test_bayes_uses_the_wind_and_does_not_take_a_dead_sensor_for_a_quiet_one():
    gas = np.zeros((2, 2, 10))
    gas[:, 0], gas[1, 1] = 20, 20
    rule = BayesLocalizer().fit(gas, ["near", "far"], [[90, 3], [270, 3]])
    window = gas[:1].copy()
    assert rule.predict_proba(window)[0, 1] > 0.9
    window[:, 1] = np.nan
    assert rule.predict_proba(window)[0] == pytest.approx([0.5, 0.5])
    assert rule.predict(window, [[265, 3]]) == ["far"]


@pytest.mark.parametrize("rate", [0.05, 0.002])
def test_detectors_keep_their_false_alarm_rate(rate):
    rng, (X, gas, _) = np.random.default_rng(1), windows(300)
    train, fresh = rng.normal(size=(8000, 3, 20)), rng.normal(size=(30_000, 3, 20))
    seen = []
    for detector in (
        ThresholdDetector(rate),
        make_pipeline(Features("mean"), OneClassDetector(rate)),
        MatchedDetector(gas[:3], rate),
    ):
        assert (detector.fit(train).predict(fresh) < 0).mean() == pytest.approx(rate, rel=0.5)
        seen.append((detector.predict(X) < 0).mean())
    assert seen[2] > max(*seen[:2], 0.97)


def test_a_rate_too_low_to_count_errs_on_the_safe_side():
    quiet = np.random.default_rng(0).normal(size=(3000, 3, 20))
    threshold = -ThresholdDetector(1e-6).fit(quiet).offset_
    assert 0 < threshold - norm.isf(1e-6 / 60) < 0.7


@pytest.fixture(scope="module")
def leaking():
    """In a west wind, each source has another sensor downwind of it."""
    wind = pad.weather(12, turn_deg_h=0, bearing=270)
    values = pad.quiet(wind) + pad.plume(wind, (0, 42), 8, 4, 7)
    sources = pad.SOURCES.assign(x_m=0, y_m=[0, 42, -42])
    return pad.site(values, wind, sources=sources, design={"rate_kg_h": [2, 30]})


@pytest.mark.parametrize("method", ["bayes", "svm", "markov", "one-class", "threshold"])
def test_each_method_finds_a_release_and_survives_its_file(leaking, method, tmp_path):
    model = tocsin.train(leaking, method=method, options={"scenarios": 1500})
    model.save(tmp_path / "model")
    events = tocsin.detect(leaking, model=tmp_path / "model").to_dataframe()
    pd.testing.assert_frame_equal(events, tocsin.detect(leaking, model=model).to_dataframe())
    assert pad.at(4) <= events.start.min() < pad.at(4.5)
    assert pad.at(6.5) < events.end.max() <= pad.at(7.1)
    assert events.probability.isna().all()
    if model.sources:
        assert set(events.source) == {"B"}
    else:
        assert set(events.status) == {"undetermined"}


def test_training_within_detect_shares_its_one_pass_over_the_readings(leaking, monkeypatch):
    expected = tocsin.detect(leaking, model=tocsin.train(leaking, method="threshold"))
    monkeypatch.setattr(excess, "replay", replay := Mock(wraps=excess.replay))
    assert list(tocsin.detect(leaking, method="threshold").to_dataframe().id) == [
        event.id for event in expected
    ]
    assert replay.call_count == 1


def test_a_model_of_format_1_still_opens(leaking):
    model = tocsin.GasModel.load(Path(__file__).with_name("pad-1.model"))
    assert set(tocsin.detect(leaking, model=model).to_dataframe().source) == {"B"}


def test_a_model_is_refused_for_other_sensors(leaking):
    model = tocsin.train(leaking, method="threshold")
    moved = pad.site(leaking.readings.values, sensors=pad.SENSORS.replace({"x_m": {60: 70}}))
    with pytest.raises(tocsin.InputError, match="other sensors: 'E'"):
        tocsin.detect(moved, model=model)


@pytest.mark.parametrize(
    ("method", "options", "said"),
    [
        ("smv", {}, "svm"),
        ("svm", {"kernal": "gaussian"}, "kernel"),
        ("svm", {"features": "median"}, "form of features"),
        ("svm", {"c": -1}, "C must be"),
        ("svm", {"compress": "no"}, "true or false"),
        ("markov", {"levels": 99}, "levels"),
        ("threshold", {"false_alarm_rate": 2}, "below 1"),
        ("threshold", {"false_alarm_rate": 0}, "above 0"),
        ("default", {"c": 1}, "no options"),
    ],
)
def test_bad_options_are_named(leaking, method, options, said):
    with pytest.raises(tocsin.InputError, match=said):
        tocsin.detect(leaking, method=method, options={"scenarios": 200} | options)


def test_the_commands(example, tmp_path, capsys):
    model, out = str(tmp_path / "model"), ["--out", str(tmp_path)]
    options = [
        "--option",
        "Features=Mean",
        "--option",
        "multiclass=dag",
        "--option",
        "scenarios=800",
    ]
    assert main(["train", str(example), "--method", "svm", *options, "--out", model]) == 0
    assert main(["evaluate", str(example), "--model", model, *out]) == 0
    assert "Releases detected: 3 of 3" in capsys.readouterr().out
    assert main(["detect", str(example), "--model", model, *out]) == 0
    assert "()" not in capsys.readouterr().out
    # With no method, the model gives what detect gives.
    assert main(["train", str(example), "--out", model]) == 0
    assert main(["detect", str(example), "--model", model, *out]) == 0
    assert "Wellhead (over 99%)" in capsys.readouterr().out
