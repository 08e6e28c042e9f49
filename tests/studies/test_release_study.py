from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tocsin.cli import main
from tocsin.dispersion.workers import Workers
from tocsin.studies.release import FILES, city, plan
from tocsin.studies.release.hard import HardTest
from tocsin.studies.release.protocol import AT_SOURCE, CROSSINGS, Protocol

TINY = replace(
    plan.QUICK, particles=500, noises=(plan.MILD, plan.LARGE), counts=(2, 5, 13), repeats=3,
    patterns=8, tests=100, quiet=1000, scenarios=100, templates=300,
)  # fmt: skip
TOWN = city.City(10.0, 10.0, TINY.particles, Workers())


@pytest.fixture
def _no_eddies(monkeypatch):
    """A weaker, later plume stands in for the lattice's, which takes a minute."""

    def stand_in(self, from_deg, speed_m_s):
        gas = self.gas("particles", np.array([from_deg]), np.array([speed_m_s * 0.7])) / 3
        return gas.transpose(0, 2, 1) * 1e-6 * 3600 / city.RATE_KG_H

    monkeypatch.setattr(city.City, "_eddies", stand_in)


def test_the_lattice_s_own_gas_peaks_at_its_source_and_is_cached(monkeypatch):
    wind = np.array([270.0]), np.array([1.0])
    gas = TOWN.gas("lattice", *wind)
    assert gas.max(axis=2).argmax(axis=1).tolist() == AT_SOURCE.tolist()
    # 1 kg in a few cells of 1,000 m3 is some hundred mg/m3, reached as the release ends.
    assert 100 < gas.max() < 1000
    assert gas[2, AT_SOURCE[2]].argmax() * city.INTERVAL_S == pytest.approx(60, abs=10)
    monkeypatch.setattr(city, "simulate", None)
    assert np.array_equal(TOWN.gas("lattice", *wind), gas)


def test_mild_noise_is_over_the_threshold_in_an_eighth_of_the_readings():
    protocol = Protocol(TOWN, "particles", TINY, 0)
    others = [np.delete(one, AT_SOURCE[k % 5], 0).max() for k, one in enumerate(protocol.gas)]
    assert len(others) == 40
    assert norm.sf(0.01 * np.median(others) / protocol.mild) == pytest.approx(0.125)


@pytest.mark.usefixtures("_no_eddies")
def test_the_hard_test_is_hard():
    test = HardTest(TOWN, 0.1, replace(TINY, unseen=8), 0)
    assert not set(test.winds[:, 0]) & set(TOWN.ensemble.atlas.from_deg)
    at_source = test.gas[np.arange(100), AT_SOURCE[test.plumes % 5]]
    assert np.ptp((at_source > 0).argmax(axis=1)) > 50
    assert at_source.max(axis=1).max() > 30 * at_source.max(axis=1).min()


@pytest.mark.usefixtures("_no_eddies")
def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(plan, "QUICK", TINY)
    assert main(["study", "release", "--quick", "--out", str(tmp_path)]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES)
    assert "Hard test" in capsys.readouterr().out
    scores = pd.read_csv(tmp_path / "localization.csv").set_index(["method", "sensors"]).accuracy
    assert scores.sort_index()["bayes", 5].min() > 0.98
    assert scores.sort_index()["svm-max", 5].min() > 0.6
    hard = pd.read_csv(tmp_path / "hard_localization.csv")
    assert set(" ".join(hard["at"]).split()) <= set(CROSSINGS.index) - set(city.SOURCES)
    assert (hard.errors_low <= hard.errors).all()
    assert (hard.errors <= hard.errors_high).all()
    assert hard.query("method == 'bayes with wind'").errors.max() < 0.6
