import json
from itertools import combinations

import numba
import numpy as np
import pad
import pandas as pd
import pytest
import shapely
import town
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import tocsin
from tocsin.cli import main
from tocsin.release.placement import coverage
from tocsin.release.placement.candidates import candidates_of
from tocsin.release.placement.planner import Planner
from tocsin.release.placement.radius_margin import RadiusMargin, radius_margin
from tocsin.release.placement.search import Limits
from tocsin.report.placement_prose import cautions

WEST = pd.DataFrame({"wind_from_deg": [270], "wind_speed_m_s": [3], "frequency": [1]})
FENCE = pd.DataFrame({"wkt": ["LINESTRING (-60 -60, 60 -60, 60 60, -60 60, -60 -60)"]})


def site(design=None, **keys):
    design = {"noise": 0.02, "fence": FENCE, "spacing_m": 15} | (design or {})
    return tocsin.Site.build(**{"sources": pad.SOURCES, "design": design} | keys)


def in_line(design=None, **keys):
    """Two sources along a steady wind. `past` sees both, `mid` the first, and `off` neither."""
    sources = pd.DataFrame({"id": ["one", "two"], "x_m": [0, 60], "y_m": 0, "z_m": 2})
    spots = {"id": ["off", "past", "mid", "beyond"], "x_m": [-40, 100, 40, 110], "y_m": 0, "z_m": 2}
    keys = {"sources": sources, "candidates": pd.DataFrame(spots), "wind_rose": WEST} | keys
    return site({"model_error": 0.3, "rate_kg_h": [5, 500]} | (design or {}), **keys)


def ids(placement):
    return set(placement.to_dataframe().id)


def test_the_gradient_of_the_bound_numerically():
    rng = np.random.default_rng(0)
    signs = np.repeat([-1.0, 1.0], 15)
    patterns = (
        rng.normal(size=(4, 30, 2)) + signs[:, None] * np.array([1, 0.5, 0, 0])[:, None, None]
    )
    apart = ((patterns[:, :, None] - patterns[:, None]) ** 2).sum(axis=3) / 10
    weights = rng.uniform(0.3, 1, 4)
    bound, gradient = radius_margin(weights, apart, signs, 10, 1e-9)
    numerical = approx_fprime(weights, lambda w: radius_margin(w, apart, signs, 10, 1e-9)[0], 1e-4)
    assert gradient == pytest.approx(numerical, abs=2e-3 * bound)
    assert gradient[0] < min(0, *gradient[2:])


def test_the_bound_of_two_points_in_closed_form():
    # R^2 is (1 - k) / 2, and W^2 is 1 / (1 - k).
    apart = np.array([[[0, 0.7], [0.7, 0]]])
    assert radius_margin(np.ones(1), apart, np.array([-1.0, 1]), 1e3)[0] == pytest.approx(0.5)


def test_radius_margin_finds_the_features_that_matter():
    y = np.arange(120) % 3
    X = np.random.default_rng(0).normal(size=(120, 12, 2))
    X[:, [7, 2, 9], 0] += 4 * np.eye(3)[y]
    voted = RadiusMargin(3).fit(X, y)
    assert set(voted.chosen()) == {2, 7, 9}
    assert voted.transform(X).shape == (120, 6)


@settings(max_examples=25)
@given(st.integers(0, 999), st.booleans(), st.booleans(), st.booleans(), st.integers(0, 1))
def test_coverage_against_every_choice(seed, timed, redundant, priced, kept):
    rng = np.random.default_rng(seed)
    gains = (rng.random((40, 9)) < 0.3) * (rng.integers(1, 5, (40, 9)) / 4 if timed else 1.0)
    costs = np.r_[np.zeros(kept), rng.integers(1, 5, 9 - kept)]
    limits = Limits(rng.random((9, 2)), costs, np.arange(kept), 3, 6 if priced else np.inf)

    def worth(chosen):
        held = np.pad(gains[:, [*range(kept), *chosen]], ((0, 0), (2, 0)))
        return np.sort(held)[:, -1 - redundant].mean()

    allowed = [own for k in (1, 2, 3) for own in combinations(range(kept, 9), k)]
    best = max(worth(own) for own in allowed if costs[list(own)].sum() <= limits.budget)
    for small in (coverage.SMALL, 0):  # with the integer program, and by the relaxation alone
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(coverage, "SMALL", small)
            chosen, proof = coverage.Coverage(gains, redundant).solve(limits)
        assert len(set(chosen)) == len(chosen) <= 3
        assert costs[chosen].sum() <= limits.budget
        assert proof.value == pytest.approx(worth(chosen))
        assert proof.value - 1e-6 <= best <= proof.bound + 1e-6
        assert proof.gap < 0.002 or not small


def test_the_default_tells_apart_what_coverage_only_sees():
    assert ids(tocsin.place(in_line(), 1, method="coverage")) <= {"past", "beyond"}
    for method in ("default", "radius-margin"):
        placement = tocsin.place(in_line(), 2, method=method)
        assert "mid" in ids(placement)
        assert placement.scores.right_source > 0.97
    alone = tocsin.place(in_line(), 1)
    assert alone.scores.detected > 0.99
    assert alone.scores.right_source < 0.8
    assert alone.sources.taken_for.to_dict() == {"one": "two", "two": "one"}


def test_the_objective_time_takes_the_nearer_of_two_that_see_all(tmp_path):
    tables = {"sources": "one,0,0,2", "candidates": "far,900,0,2\nnear,30,0,2"}
    for name, rows in tables.items():
        (tmp_path / f"{name}.csv").write_text(f"id,x_m,y_m,z_m\n{rows}")
    WEST.to_csv(tmp_path / "wind_rose.csv", index=False)
    keys = [f'{name} = "{name}.csv"' for name in (*tables, "wind_rose")]
    keys += ["design = { noise = 0.001, model_error = 0, rate_kg_h = [50, 500] }"]
    (path := tmp_path / "site.toml").write_text("\n".join(['hazard = "release"', *keys]))
    words = ["--count=1", "--method=coverage", "--objective=time", f"--out={tmp_path / 'out'}"]
    assert main(["place", str(path), *words]) == 0
    assert pd.read_csv(tmp_path / "out" / "sensors.csv").id.tolist() == ["near"]
    scores = pd.read_csv(tmp_path / "out" / "curve.csv").iloc[0]
    by_share = tocsin.place(tocsin.Site.load(path), 1, method="coverage").scores
    assert scores.detected == by_share.detected == 1
    assert scores.median_delay_s == 60 < by_share.median_delay_s


@pytest.mark.parametrize("method", ["default", "coverage"])
def test_kept_sensors_costs_forbidden_ground_and_a_lost_sensor(method):
    twice = tocsin.place(in_line(), 2 + (method == "default"), method=method, redundant=True)
    assert ids(twice) >= {"past", "beyond"}
    assert twice.scores.detected_one_lost > 0.99

    wall = pd.DataFrame({"wkt": [shapely.box(95, -5, 105, 5).wkt]})
    assert ids(tocsin.place(in_line({"forbidden": wall}), 1, method=method)) == {"beyond"}

    priced = in_line().candidates.reset_index().assign(**{"Cost (EUR)": [1, 900, 200, 700]})
    bought = tocsin.place(in_line(candidates=priced), budget=800, method=method)
    assert "beyond" in ids(bought)
    assert bought.scores.cost <= 800

    own = pd.DataFrame({"id": ["Past"], "x_m": [40], "y_m": [0], "z_m": [2]})
    table = tocsin.place(in_line(sensors=own), 1, keep=True, method=method).to_dataframe()
    assert table.kept.tolist() == [True, False]
    assert table.id[1] in ("past-new", "beyond-new")


def test_the_scores_of_a_site_s_own_sensors():
    own = site(sensors=pad.SENSORS)
    placement = tocsin.place(own, 0, keep=True)
    assert placement.curve.sensors.tolist() == [8, 9, 10, 11, 12]
    drawn = tocsin.scenarios(own, 4000, seed=5)
    seen = (drawn.gas().max(axis=(1, 2)) >= 3 * 0.02).mean()
    assert placement.scores.detected == pytest.approx(seen, abs=0.025)


def test_the_least_rate_is_one_that_a_sensor_just_sees():
    placement = tocsin.place(in_line({"model_error": 0}, area_m=[-50, -50, 150, 50]), 1)
    raster = placement.least_rates[0].values
    row, column = len(raster) // 2, raster.shape[1] // 4
    x = -50 + 200 * (column + 0.5) / raster.shape[1]
    source = pd.DataFrame({"id": ["s"], "x_m": [x], "y_m": [50 - 100 * (row + 0.5) / len(raster)]})
    design = {"rate_kg_h": float(raster[row, column]), "model_error": 0, "duration_s": 900}
    own = site(
        design, sources=source.assign(z_m=1.5), sensors=placement.to_dataframe(), wind_rose=WEST
    )
    assert tocsin.scenarios(own, 1).gas().max() == pytest.approx(3 * 0.02, rel=0.03)
    assert np.isinf(raster[:, -1]).all()  # downwind of the sensor


def test_anywhere_the_default_beats_a_cluster_and_threads_change_nothing():
    own = site({"spacing_m": 40}, sources=None)
    placement = tocsin.place(own, 4)
    curve = placement.curve
    assert curve.detected.is_monotonic_increasing
    assert curve.median_error_m.iloc[-1] < curve.median_error_m.iloc[0]
    planner = Planner(placement.ensemble, listed=False)
    loss, none = planner.ambiguity(), np.array([-1])
    ours, threads = loss.added(placement.chosen, none), numba.get_num_threads()
    assert ours < loss.added(np.arange(4), none)
    numba.set_num_threads(1)
    alone = loss.added(placement.chosen, none)
    numba.set_num_threads(threads)
    assert alone == ours


def test_another_simulator_s_responses_choose_among_its_sensors(tmp_path):
    # A river: each gauge reads the outfalls above it.
    gains = {"mid": (1, 0), "past": (0.5, 0.5), "beyond": (0, 0), "off": (0, 0)}
    rows = [(name, 60 * k, own[k]) for name, own in gains.items() for k in (0, 1)]
    table = pd.DataFrame(rows, columns=["sensor", "x_m", "gain_s_m3"])
    placement = tocsin.place(in_line(responses=table.assign(y_m=0, z_m=2, delay_s=30)), 2)
    assert ids(placement) == {"mid", "past"}
    tocsin.write_report(placement, tmp_path / "report.html")


def test_a_placement_says_what_its_model_leaves_out():
    placement = tocsin.place(in_line(buildings=town.BUILDINGS[:1]), 1, dispersion="puff")
    assert "The puff model ignores the buildings." in cautions(placement)


def test_candidates_stand_in_the_streets_or_on_the_fence():
    streets = candidates_of(town.site(), "streets", keep=False)
    walls = shapely.union_all(town.site().buildings.footprints)
    away = shapely.distance(walls, shapely.points(streets[["x_m", "y_m"]]))
    assert 3.9 < away.min() < away.max() < 6
    posts = candidates_of(site(), "fence", keep=False)
    assert len(posts) == 32
    assert (posts[["x_m", "y_m"]].abs().max(axis=1) == 60).all()


def test_what_place_writes_works_in_a_site_file(tmp_path, browser):
    hostile = "<img src=x onerror=alert(1)>"
    pad.SOURCES.replace({"id": {"A": hostile}}).to_csv(tmp_path / "sources.csv", index=False)
    ring = [[11.249, 43.7693], [11.251, 43.7693], [11.251, 43.7707], [11.249, 43.7707]]
    fence = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}}
    (tmp_path / "fence.geojson").write_text(json.dumps(fence))
    keys = 'hazard = "release"\nsources = "sources.csv"\norigin = { lon = 11.25, lat = 43.77 }\n'
    (path := tmp_path / "site.toml").write_text(keys + '[design]\nfence = "fence.geojson"')
    assert main(["place", str(path), "--count", "4", "--out", str(tmp_path / "out")]) == 0
    path.write_text(keys + 'sensors = "out/sensors.csv"')
    placed = tocsin.Site.load(path)
    assert not placed.notes
    assert placed.sensors[["x_m", "y_m"]].abs().max(axis=1).between(77, 81).sum() == 4
    points = json.loads((tmp_path / "out" / "sensors.geojson").read_text())["features"]
    edge = shapely.LinearRing(ring)
    assert all(edge.distance(shapely.Point(p["geometry"]["coordinates"])) < 1e-6 for p in points)

    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", errors.append)
    page.goto((tmp_path / "out" / "report.html").as_uri())
    assert hostile in page.inner_text("#sources")
    assert page.locator("#least img.leaflet-image-layer").count() == 1
    assert page.locator("#shares canvas").count() == 1
    assert not errors


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({}, "how many"),
        ({"count": 5}, "only 4 candidates"),
        ({"count": 0}, "1 or more"),
        ({"budget": 0.5}, "cheapest"),
        ({"count": 1, "method": "covrage"}, "coverage"),
        ({"count": 1, "objective": "time"}, "Only the method coverage"),
        ({"count": 1, "method": "radius-margin", "redundant": True}, "takes no"),
        ({"count": 1, "keep": True}, "no sensors to keep"),
        ({"count": 1, "along": "streets"}, "buildings"),
    ],
)
def test_bad_requests_are_named(asked, said):
    with pytest.raises(tocsin.InputError, match=said):
        tocsin.place(in_line(), **asked)


def test_a_site_where_nothing_can_be_seen_is_refused():
    with pytest.raises(tocsin.InputError, match="No candidate would see"):
        tocsin.place(in_line({"noise": 1e6}), 1)
