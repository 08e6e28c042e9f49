"""The production kernels against exact solutions and a plain reference."""

import numba
import numpy as np
import pytest

from tocsin.dispersion.lattice import cpu
from tocsin.dispersion.lattice.collision import DIRECTIONS
from tocsin.dispersion.lattice.cpu import Cpu
from tocsin.dispersion.lattice.gas import SCHMIDT, STEPS
from tocsin.dispersion.lattice.gusts import ENERGY, gusts
from tocsin.dispersion.lattice.state import AIR, Lattice, Setup
from tocsin.dispersion.lattice.walls import Drag

NO_SLIP, SLIP = Drag(np.inf, np.inf), Drag(0, 0)
WEIGHTS = np.array([1 / 3, 1 / 18, 1 / 36])[np.abs(DIRECTIONS).sum(axis=1)]


def lattice_of(solid, speed=0.0, viscosity=0.0, length=0.0, drag=SLIP, velocity=None):
    inflow = np.zeros((1, 3, *solid.shape[1:]), np.float32)
    inflow[:, 0] = speed
    setup = Setup(solid, inflow, 0, np.full(len(solid), viscosity), length, drag)
    return Lattice.of(setup, velocity)


def wind_after(lattice, steps, start=0):
    """[(u, v, w, viscosity), x, z, y]."""
    device, wind = Cpu(lattice), lattice.fields(4)
    for step in range(start, start + steps, STEPS):
        device.advance(step, STEPS, wind)
    return lattice.cells(wind)


def street():
    """Rough blocks in a gusty wind."""
    solid = np.zeros((40, 12, 32), bool)
    solid[10:15, :6, 5:14] = solid[18:22, :4, 11:25] = True
    inflow = 0.004 * gusts(solid.shape, 2, 6, 0)
    inflow[:, 0] += 0.08
    return Lattice.of(Setup(solid, inflow, 0.04, np.zeros(40), 0.12, Drag(0.02, 0.01)))


def test_poiseuille_flow_has_the_parabola_and_its_pressure_drop():
    speed, viscosity, gap = 0.01, 0.1, 15
    solid = np.zeros((80, gap + 2, 16), bool)
    solid[:, -1] = True
    lattice = lattice_of(solid, speed, viscosity, drag=NO_SLIP)
    u = wind_after(lattice, 6000)[0, 40, 1:-1, 8]
    y = (np.arange(gap) + 0.5) / gap
    np.testing.assert_allclose(u, 6 * speed * y * (1 - y), atol=0.015 * speed)
    pressure = sum(lattice.arriving(0))[:, 8, 8] / 3
    drop = (pressure[30] - pressure[50]) / 20
    assert drop == pytest.approx(12 * viscosity * speed / gap**2, rel=0.02)


def taylor_green_error(size):
    """Periodic in x and z: a margin as wide as a round of steps is copied from the far side."""
    margin, viscosity, speed, k = STEPS + 2, 0.04, 0.4 / size, 2 * np.pi / size
    x, z = k * (np.indices((size + 2 * margin,) * 2)[..., None] - margin + np.zeros(16))
    exact = speed * np.array([np.sin(x) * np.cos(z), 0 * x, -np.cos(x) * np.sin(z)])
    lattice = lattice_of(np.zeros(x.shape, bool), viscosity=viscosity, velocity=exact)
    inner, steps = slice(margin, -margin), size**2 // 2
    for step in range(0, steps, STEPS):
        wind = wind_after(lattice, STEPS, step)
        for f in lattice.arriving(0):
            f[:] = np.pad(f[inner, inner, 8:9], ((margin,) * 2, (margin,) * 2, (0, 0)), "wrap")
    exact *= np.exp(-2 * viscosity * k**2 * (steps - 1))
    error = (wind[:3] - exact)[:, inner, inner, 8]
    return np.linalg.norm(error) / np.linalg.norm(exact[:, inner, inner, 8])


def test_taylor_green_decay_converges_at_second_order():
    errors = np.array([taylor_green_error(size) for size in (8, 16, 32)])
    assert errors[-1] < 0.02
    np.testing.assert_allclose(np.log2(errors[:-1] / errors[1:]), 2, atol=0.25)


def reference_collision(f, molecular, length):
    """By matrices in float64: a Hermite projection, then the moments that Tocsin sets otherwise."""
    c = DIRECTIONS.astype(float)
    density, u = f.sum(axis=-1), f @ c
    uu = u[..., None] * u[..., None, :]
    stress = np.einsum("...i,ia,ib->...ab", f, c, c) - uu
    stress -= np.einsum("...aa", stress)[..., None, None] * np.eye(3) / 3
    size = np.sqrt((stress**2).sum(axis=(-2, -1)))
    tau = (molecular + np.sqrt(molecular**2 + 18 * np.sqrt(2) * length**2 * size)) / 2
    stress *= (1 - 1 / tau)[..., None, None]
    hermite = c[:, :, None] * c[:, None] - np.eye(3) / 3
    out = WEIGHTS * (
        density[..., None] + 3 * u @ c.T + 4.5 * np.einsum("iab,...ab->...i", hermite, uu + stress)
    )
    powers = [p for p in np.ndindex(3, 3, 3) if 0 in p]
    basis = np.array([(c**p).prod(axis=1) for p in powers])
    moments = out @ basis.T
    for k, p in enumerate(powers):
        if sum(p) == 3:
            a, b = p.index(2), p.index(1)
            moments[..., k] += (
                u[..., b] * (uu + stress)[..., a, a] + 2 * u[..., a] * stress[..., a, b]
            )
        elif sum(p) == 4:
            moments[..., k] += u[..., p.index(0)] ** 2 / 6
    return moments @ np.linalg.inv(basis).T


def test_agrees_with_a_plain_reference():
    """Two arrays and `roll`, in a closed box, where solid cells turn populations round."""
    rng = np.random.default_rng(0)
    solid = np.pad(rng.random((10, 7, 30)) < 0.1, 1, constant_values=True)
    solid[3:6, 2:5, 8:24] = False  # whole vectors of air
    velocity = rng.normal(0, 0.04, (3, *solid.shape))
    lattice = lattice_of(solid, 0, 1e-3, 0.15, NO_SLIP, velocity)
    f = np.stack(lattice.arriving(0), axis=-1).astype(float)
    opposite = [(-c == DIRECTIONS).all(axis=1).argmax() for c in DIRECTIONS]
    for _ in range(20):
        f = np.where(solid[..., None], f[..., opposite], reference_collision(f, 0.503, 0.15))
        f = np.stack([np.roll(f[..., k], c, (0, 2, 1)) for k, c in enumerate(DIRECTIONS)], axis=-1)
    wind_after(lattice, 20)
    assert np.abs(f).max() > 1e-3
    np.testing.assert_allclose(np.stack(lattice.arriving(0), axis=-1)[~solid], f[~solid], atol=1e-7)


def test_rough_ground_takes_the_stress_of_the_logarithmic_law():
    speed, drag, steps = 0.08, 0.01, 24
    solid = np.zeros((80, 30, 16), bool)
    smooth, rough = (
        wind_after(lattice_of(solid, speed, 0.1, drag=Drag(c, 0)), steps)[0, 40, 1:, 8].sum()
        for c in (0, drag)
    )
    assert smooth - rough == pytest.approx(drag * speed**2 * (steps - 2), rel=0.1)


def test_an_oblique_wind_carries_an_eddy_out_of_one_side_and_in_at_the_other():
    shape, speed, steps = (64, 6, 32), 0.05, 200
    x, _, y = np.indices(shape)

    def eddy(east, north):
        dx, dy = x - east, (y - north + 15.5) % 31 - 15.5
        return 3e-3 * np.exp(-(dx**2 + dy**2) / 32) * np.array([-dy, dx, 0 * dx])

    solid, mean = np.zeros(shape, bool), np.float32([speed, speed, 0])[:, None, None, None]
    solid[:, -1] = True
    inflow = np.broadcast_to(mean[None, :, 0], (1, 3, *shape[1:])).copy()
    setup = Setup(solid, inflow, 0, np.full(64, 1e-3), 0, SLIP, slant=1.0)
    found = wind_after(Lattice.of(setup, mean + eddy(22, 26)), 2 * steps)[:3] - mean
    exact = eddy(22 + 2 * steps * speed, 26 + 2 * steps * speed)
    assert np.corrcoef(found[:2, :, 2, 1:].ravel(), exact[:2, :, 2, 1:].ravel())[0, 1] > 0.9


def test_sound_leaves_through_the_outlet():
    solid = np.zeros((200, 4, 16), bool)
    solid[:, 3] = True
    lattice = lattice_of(solid, 0.05)
    pulse = 1e-3 * np.exp(-(((np.arange(200) - 150) / 8) ** 2))[:, None, None]
    for f, weight, c in zip(lattice.arriving(0), WEIGHTS, DIRECTIONS, strict=True):
        f += weight * pulse * (np.sqrt(3) + 3 * c[0])
    before = wind_after(lattice, STEPS)[0, :, 1, 8] - 0.05
    after = wind_after(lattice, 160, STEPS)[0, :, 1, 8] - 0.05
    assert np.abs(after[100:]).max() < 0.1 * before.max()


@pytest.mark.parametrize(("steps", "threads", "cache"), [(4, 1, 1), (3, 2, 2**30), (6, 2, 1)])
def test_blocking_and_threads_change_nothing(steps, threads, cache, monkeypatch):
    def run(steps, threads):
        monkeypatch.setattr(numba, "get_num_threads", lambda: threads)
        device = Cpu(street())
        for start in range(0, 48, steps):
            device.advance(start, steps)
        return device.lattice.f

    plain = run(1, 1)
    monkeypatch.setattr(cpu, "CACHE_BYTES", cache)
    np.testing.assert_array_equal(run(steps, threads), plain)


def test_a_cell_takes_at_most_120_bytes():
    shape = 96, 25, 96
    setup = Setup(np.zeros(shape, bool), gusts(shape, 2, 6, 0), 0.04, np.zeros(96), 0.1, SLIP)
    held = sum(part.nbytes for part in Lattice.of(setup) if isinstance(part, np.ndarray))
    assert held <= 120 * np.prod(shape)


@pytest.mark.parametrize("slant", [0, -0.8])
def test_gusts_are_those_of_a_surface_layer(slant):
    u, v, w = gusts((128, 48, 96), 2, 10, 0, slant).transpose(1, 0, 2, 3).astype(float)
    assert u.var() + v.var() + w.var() == pytest.approx(ENERGY)
    assert u.std() > v.std() > w.std()
    assert (u * w).mean() == pytest.approx(-1.2, abs=0.4)
    assert np.abs(u.mean(axis=(1, 2))).max() < 1e-5
    along, up, in_plane = np.meshgrid(*map(np.fft.fftfreq, u.shape, (2, 1, 1)), indexing="ij")
    across = (in_plane - along * np.sin(yaw := np.arctan(slant))) / np.cos(yaw)
    parts = [k * np.fft.fftn(part) for k, part in ((along, u), (across, v), (up, w))]
    assert sum(parts).std() < 0.01 * parts[1].std()


def test_gaussian_is_carried_and_spread():
    lattice = lattice_of(np.zeros((48, 44, 48), bool))
    velocity, viscosity, rounds, variance = np.array([0.1, -0.06, 0.04]), 0.01, 20, 16.0
    wind, gas = lattice.fields(4), lattice.fields(1)
    wind.reshape(4, -1)[:] = np.r_[velocity, viscosity][:, None]
    x, z, y = np.indices((48, 44, 48))

    def gaussian(time):
        centre, spread = [19, 27, 20] + velocity * time, variance + 2 * viscosity / SCHMIDT * time
        distance = (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2
        return np.exp(-distance / (2 * spread)) / spread**1.5

    lattice.cells(gas)[0] = gaussian(0)
    for _ in range(rounds):
        Cpu(lattice).carry(wind, gas)
    exact = gaussian(rounds * STEPS)
    assert np.abs(lattice.cells(gas)[0] - exact).sum() < 0.03 * exact.sum()


@pytest.mark.parametrize("noise", [0, 0.4])
def test_gas_keeps_its_mass_and_sign_in_any_wind(noise):
    lattice, rng = street(), np.random.default_rng(0)
    device, wind, gas = Cpu(lattice), lattice.fields(4), lattice.fields(2)
    kind, fields = lattice.cells(lattice.kind)[0], lattice.cells(gas)
    fields[0, 15, 1, 8] = 1
    fields[1] = (kind == AIR) * (rng.random(kind.shape) < 0.1)
    mass = fields.sum(axis=(1, 2, 3), dtype=float)
    for step in range(0, 400, STEPS):
        device.advance(step, STEPS, wind)
        wind[: 3 * lattice.span] += rng.normal(0, noise, 3 * lattice.span).astype(np.float32)
        device.carry(wind, gas)
        assert gas.min() >= 0
    assert not fields[:, kind == 0].any()
    assert fields[0].max() < 0.9
    np.testing.assert_allclose(fields.sum(axis=(1, 2, 3), dtype=float), mass, rtol=1e-5)
