import numpy as np
import pandas as pd
import pytest
import town

import tocsin
from tocsin.cli import main
from tocsin.dispersion import library

LEAK = {"rate_kg_h": 5, "start": "2024-06-01T03:00Z", "duration_s": 1800}


@pytest.fixture(scope="module")
def made():
    site = town.site(town.wind(bearing=240, swing=0), particles=20_000)
    return tocsin.simulate(site, "West", dispersion="lattice", noise=0.01, **LEAK)


def test_its_gas_is_like_the_particles_in_a_wind_along_the_street():
    site = town.site(town.wind(bearing=270, swing=0), particles=20_000)
    ours, theirs = (
        tocsin.simulate(site, "West", dispersion=model, **LEAK).readings[["A", "B"]][195:210].mean()
        for model in ("lattice", "particles")
    )
    assert ((ours / theirs).between(1 / 2, 2)).all()
    assert not np.allclose(ours, theirs, rtol=0.05)


def test_its_gas_goes_down_an_oblique_wind_and_is_drawn(made):
    ours = made.readings[195:210].mean()
    assert ours["E"] < 0.01 * ours["C"]  # beside the wind, and down it
    plume = made.release.plume()
    row, column = np.unravel_index(plume.mean.values.argmax(), plume.mean.values.shape)
    assert (column, row) == pytest.approx((34, 63), abs=11)  # within two cells of the source


def test_the_particle_model_finds_the_lattices_release(made):
    site = town.site(made.site.wind.values, readings={"file": made.readings, "unit": "mg/m3"})
    [event] = tocsin.detect(site).to_dataframe().itertuples()
    assert event.source == "West"
    assert event.rate_low_kg_h < 5 < event.rate_high_kg_h


def test_detect_runs_backward_in_its_mean_wind(made, monkeypatch):
    monkeypatch.setattr(library, "DIRECTIONS", np.array([220.0, 240, 260]))
    site = town.site(made.site.wind.values, readings={"file": made.readings, "unit": "mg/m3"})
    [event] = tocsin.detect(site, dispersion="lattice").to_dataframe().itertuples()
    assert event.source == "West"
    assert event.rate_kg_h == pytest.approx(5, rel=0.5)


def test_flow(tmp_path, capsys):
    arguments = [
        "flow",
        str(town.write(tmp_path)),
        "--from=180",
        "--speed=4",
        f"--out={tmp_path}/o",
    ]
    assert main([*arguments, "--dispersion=lattice"]) == 0
    street = pd.read_csv(tmp_path / "o" / "sensors.csv").set_index("id").loc["A"]
    assert 8 > street.v > max(2 * abs(street.u), 1)
    assert main([*arguments, "--device=cuda"]) == 2
    assert "lattice" in capsys.readouterr().err
