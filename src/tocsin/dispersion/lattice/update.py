"""One step of one cell: in the air, and on the inlet, the outlet and the top."""

from typing import Any

import numpy as np

from tocsin.dispersion.lattice.collision import (
    HALF,
    ONE,
    SIX,
    SOUND_SPEED,
    THIRD,
    THREE,
    TWO,
    ZERO,
    Values,
    equilibrium,
    moments,
    populations,
    relaxation_time,
)
from tocsin.dispersion.lattice.lanes import WIDEST, Cell, Value, shared
from tocsin.dispersion.lattice.state import Lattice
from tocsin.dispersion.lattice.streaming import pull, push

DRIFT = 8  # planes of the inflow for each cell that it moves sideways


@shared
def arrive(f: Any, n: Cell, slots: Values, molecular: Value, length: Value) -> Values:
    """The first half of a collision: the arguments of `populations`, and the viscosity."""
    density, velocity, stress = moments(pull(f, n, slots))
    tau = relaxation_time(stress, molecular, length)
    return density, velocity, stress, ONE - ONE / tau, THIRD * (tau - HALF)


@shared
def leave(f: Any, n: Cell, slots: Values, state: Values) -> None:
    """The second half."""
    push(f, n, slots, populations(state[0], state[1], state[2], state[3]))


@shared
def record(wind: Any, n: Cell, span: int, velocity: Values, viscosity: Value) -> None:
    wind[n], wind[n + span], wind[n + 2 * span] = velocity
    wind[n + 3 * span] = viscosity


@shared
def _in_inflow(lattice: Lattice, plane: int, y: int, z: int) -> int:
    """Each pass lies further to the side, or its streaks would stay in the mean."""
    row = 3 * lattice.layers * (plane % lattice.inflow_planes) + z
    return row * (lattice.width + WIDEST) + (y + plane // DRIFT) % lattice.width


@shared
def _entering(lattice: Lattice, origin: Cell, y: int, z: int, step: int) -> Values:
    """The inflow's velocity, between two of its planes. `origin` is the index 0."""
    size, inflow = lattice.layers * (lattice.width + WIDEST), lattice.inflow
    plane = int(step * lattice.inflow_rate)
    late = np.float32(step * lattice.inflow_rate - plane)
    a, b = origin + _in_inflow(lattice, plane, y, z), origin + _in_inflow(lattice, plane + 1, y, z)
    early = ONE - late
    return (
        early * inflow[a] + late * inflow[b],
        early * inflow[a + size] + late * inflow[b + size],
        early * inflow[a + 2 * size] + late * inflow[b + 2 * size],
    )


@shared
def impose(lattice: Lattice, n: Cell, slots: Values, x: int, y: int, z: int, step: int) -> Values:
    """Put a cell on the edge in equilibrium, and return its velocity.

    The top is held at the undisturbed wind, which lets air and most sound through. The inlet takes
    the density that gives its velocity exactly (Zou and He 1997). The outlet takes any departure
    from its recent speed for a sound wave on its way out, and so sends none back.
    """
    f = pull(lattice.f, n, slots)
    row = z * lattice.width + y
    origin = n + -(lattice.first + x * lattice.layers * lattice.width + row)
    spot = origin + row
    density = v = w = ZERO * lattice.outflow[spot]
    if z == lattice.layers - 1:
        u = lattice.top_speed + v
        v = lattice.slant * u
    elif x == 0:
        u, v, w = _entering(lattice, origin, y, z, step)
        density = SIX * (f[2] + f[8] + f[10] + f[12] + f[14]) + THREE * (u - u * u)
    else:
        usual = lattice.outflow[spot]
        arriving = TWO * (f[1] + f[7] + f[9] + f[11] + f[13]) - usual * usual
        wave = (arriving - usual) / (ONE + SOUND_SPEED + TWO * usual)
        density, u, v = wave / SOUND_SPEED, usual + wave, lattice.slant * usual
        lattice.outflow[spot] = max(usual + lattice.outflow_rate * wave, ZERO)
    push(lattice.f, n, slots, equilibrium(density, (u, v, w)))
    return u, v, w
