"""Whole runs on a small site, in metres and seconds."""

from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely.affinity import rotate

import tocsin
from tocsin.dispersion.lattice import Release, mesh_for, run, simulate, tunnel
from tocsin.dispersion.lattice.checkpoint import Checkpoint
from tocsin.dispersion.lattice.tunnel import Tunnel
from tocsin.dispersion.urban.flow import Inflow
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.errors import InputError
from tocsin.site.buildings import Buildings
from tocsin.site.city import intersections, paper_city

SOURCES = np.array([[0.0, 0.0, 14.0], [-10.0, 10.0, 1.0]])
COMPASS = np.array([[0, 16, 14], [16, 0, 14], [0, -16, 14], [-16, 0, 14.0]])  # N, E, S, W
RELEASE = Release(duration_s=10, window_s=40, interval_s=2, probes=COMPASS, frames=2)


def block(from_deg=270.0, scale=1.0, speed=2.0, stability=0.0, **options):
    buildings = Buildings(np.array([shapely.box(*scale * np.r_[-4, -4, 4, 4])]), np.r_[8 * scale])
    mesh = Mesh.of(buildings, scale * np.r_[-20, -20, 20, 20], 20 * scale, 2 * scale, 2 * scale)
    inflow = Inflow(from_deg, speed, 10 * scale, 0.03 * scale, stability)
    lengths = {"spin_up_s": 60 * scale / speed, "average_s": 120 * scale / speed}
    return simulate(buildings, mesh, inflow, **{"sources": scale * SOURCES, **lengths, **options})


def arrays(result):
    flow, record = result.flow, result.record
    return flow.u, flow.v, flow.w, result.turbulence.vertical, result.gas, *vars(record).values()


def assert_same(result, other):
    for ours, theirs in zip(arrays(result), arrays(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def city(**settings):
    blocks = paper_city()
    table = pd.DataFrame({"wkt": shapely.to_wkt(blocks.footprints), "height_m": blocks.heights_m})
    return tocsin.Site.build(buildings=table, sensors=intersections(), **settings)


@pytest.fixture(scope="module")
def westerly():
    return block(release=RELEASE)


@pytest.mark.parametrize(("from_deg", "downwind"), [(270, 1), (0, 2), (100, 3), (190, 0)])
def test_wind_and_gas_go_downwind(from_deg, downwind):
    result = block(from_deg)
    gas = result.concentration(COMPASS)[0]
    assert gas[downwind] > 20 * np.delete(gas, downwind).max()
    inflow, bearing = result.flow.inflow, np.radians(from_deg)
    expected = -inflow.speed(np.array(14.0)) * np.array([np.sin(bearing), np.cos(bearing), 0])
    np.testing.assert_allclose(result.flow.at(COMPASS)[downwind - 2], expected, atol=0.25)


def test_mean_wind_conserves_mass_and_has_a_turbulent_wake(westerly):
    flow, turbulence = westerly.flow, westerly.turbulence
    divergence = np.diff(flow.u, axis=2) + np.diff(flow.v, axis=1) + np.diff(flow.w, axis=0)
    assert np.abs(divergence).max() < 1e-3
    assert not flow.u[..., 1:][flow.mesh.solid].any()
    upwind, wake = flow.at(np.array([[-18.0, 0, 4], [7.0, 0, 4]]))[:, 0]
    assert wake < 0.3 * upwind
    assert (
        turbulence.dissipation[2, 8:12, 12:16].mean() > 2 * turbulence.dissipation[2, :, 0].mean()
    )
    assert all(np.isfinite(field).all() and field.min() > 0 for field in vars(turbulence).values())


def test_all_the_gas_passes_downwind(westerly):
    y, z = (axis.ravel() for axis in np.meshgrid(np.arange(-19, 20, 2), np.arange(1, 30, 2)))
    plane = np.column_stack([np.full(len(y), 15), y, z])
    through = westerly.concentration(plane)[0] @ westerly.flow.at(plane)[:, 0] * 2**2
    assert through == pytest.approx(1, rel=0.1)


def test_a_release_arrives_with_the_wind_and_passes(westerly):
    record, east = westerly.record, westerly.record.series[0, :, 1]
    middle_s = np.average(record.times_s + 1, weights=east)
    assert middle_s == pytest.approx(5 + 16 / 2.1, abs=2.5)
    assert east[-1] < 1e-3 * east.max()
    steady = westerly.concentration(COMPASS)[0, 1]
    assert east.sum() * RELEASE.interval_s == pytest.approx(10 * steady, rel=0.5)
    assert (np.isnan(record.frames) == (westerly.flow.mesh.roofs > 0)).all()
    assert np.nansum(record.frames[1, 0]) > 2 * np.nansum(record.frames[1, 1])


def test_a_source_does_not_depend_on_its_company_and_may_start_late(westerly):
    late = replace(RELEASE, start_s=np.array([0.0, 20.0]))
    series = block(sources=SOURCES[[0, 0]], steady=False, release=late).record.series
    np.testing.assert_array_equal(series[0], westerly.record.series[0])
    assert not series[1, :10].any()
    assert series[1, 10:].any()


def test_a_model_in_a_wind_tunnel_is_the_same_flow(westerly):
    scale, faster = 1 / 128, 4
    model = block(scale=scale, speed=2.0 * faster)
    np.testing.assert_allclose(model.flow.u / faster, westerly.flow.u, atol=1e-4)
    gas = model.concentration(scale * COMPASS) * faster * scale**2
    np.testing.assert_allclose(gas, westerly.concentration(COMPASS), rtol=1e-3, atol=1e-9)


def test_one_thread_gives_the_same(westerly):
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        assert_same(block(release=RELEASE), westerly)
    finally:
        numba.set_num_threads(threads)


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """The checkpoint of a run that was stopped in the middle of its release."""
    save = Checkpoint.save

    def save_and_stop(self, done, arrays):
        if arrays["series"].any():
            save(self, done, arrays)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, "CHECKPOINT_S", 0)
        patch.setattr(run, "CHECK", 5)
        patch.setattr(Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            block(release=RELEASE, checkpoint=tmp_path / "run.npz")
    return tmp_path / "run.npz"


def test_a_resumed_run_is_the_unbroken_one(westerly, interrupted, monkeypatch):
    rounds, advance = [], run._Run.advance
    monkeypatch.setattr(run._Run, "advance", lambda self, k: rounds.append(k) or advance(self, k))
    assert_same(block(release=RELEASE, checkpoint=interrupted), westerly)
    assert rounds[0] > 0
    assert not list(interrupted.parent.iterdir())


def test_another_runs_checkpoint_is_not_used(interrupted):
    other = {"release": RELEASE, "seed": 1}
    assert_same(block(**other, checkpoint=interrupted), block(**other))


def test_a_damaged_checkpoint_is_not_used(westerly, interrupted):
    interrupted.write_bytes(interrupted.read_bytes()[:-1000])
    assert_same(block(release=RELEASE, checkpoint=interrupted), westerly)


def test_an_unstable_run_says_so_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tunnel, "TOP_SPEED", 0.5)
    monkeypatch.setattr(run, "CHECKPOINT_S", 0)
    monkeypatch.setattr(run, "CHECK", 1)
    with pytest.raises(InputError, match=r"unstable after \d+ steps.*270 degrees"):
        block(checkpoint=tmp_path / "run.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stability": 0.02}, "only neutral air"),
        ({"speed": -1.0}, "speed above zero"),
        ({"sources": np.array([[900.0, 0, 2]])}, r"\(900, 0, 2\) m is outside"),
    ],
)
def test_what_cannot_be_simulated_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        block(**options)


def test_cells_follow_the_setting_and_the_memory():
    mesh = mesh_for(city(cell_m=5))
    assert mesh.cell_m == mesh.layer_m == 5
    with pytest.raises(InputError, match=r"GB of memory.*cell_m = "):
        mesh_for(city(cell_m=0.1))


def turned(buildings, clockwise_deg):
    footprints = [rotate(shape, -clockwise_deg, origin=(0, 0)) for shape in buildings.footprints]
    return Buildings(np.array(footprints), buildings.heights_m)


@pytest.mark.parametrize("grid_deg", [0, 29, 89.7])
@pytest.mark.parametrize("wind_deg", [270, 247, 225, 10])
def test_the_citys_walls_are_flat_in_any_wind(grid_deg, wind_deg):
    blocks = turned(paper_city(), grid_deg)
    mesh = Mesh.of(blocks, (-320, -320, 320, 320), 90, 5, 5)
    frame = Tunnel.around(blocks, mesh, inflow := Inflow(wind_deg + grid_deg, 1.0))
    solid = frame.mesh.roofs > 0
    assert solid.sum() == solid.any(axis=0).sum() * solid.any(axis=1).sum() == 16 * 20**2
    along = np.array([1, frame.slant]) / np.hypot(1, frame.slant)
    np.testing.assert_allclose(inflow.heading @ frame.axes[:2, :2], along, atol=1e-9)
    assert abs(frame.slant) < 1.001


def test_round_tanks_leave_the_wind_along_the_lattice():
    tank = Buildings(np.array([shapely.Point(0, 0).buffer(10)]), np.r_[10.0])
    assert (
        Tunnel.around(tank, Mesh.of(tank, (-20, -20, 20, 20), 20, 2, 2), Inflow(247, 1)).slant == 0
    )


def along_a_street(cells, from_deg):
    """The speed in the middle of one that runs east."""
    sides = Buildings(
        shapely.box(-20, [-12 - cells, cells], 20, [-cells, 12 + cells]), np.r_[12, 12]
    )
    mesh = Mesh.of(sides, (-24, -18 - cells, 24, 18 + cells), 20, 2, 2)
    result = simulate(sides, mesh, Inflow(from_deg, 2.0), spin_up_s=80, average_s=60)
    return result.flow.at(np.array([[0.0, 0, 3]]))[0, 0]


def test_an_oblique_wind_blows_through_a_street_of_two_cells():
    share = along_a_street(2, 240) / along_a_street(2, 270)
    assert share == pytest.approx(np.cos(np.radians(30)), abs=0.25)


@pytest.mark.parametrize(("cells", "from_deg"), [(2, 225), (3, 240)])
def test_wind_blows_through_a_street_that_is_oblique_to_the_lattice(cells, from_deg, monkeypatch):
    straight = along_a_street(cells, from_deg)
    monkeypatch.setattr(tunnel, "LEAST_ALIGNED", 2)
    assert 0.35 < along_a_street(cells, from_deg) / straight < 2.2
