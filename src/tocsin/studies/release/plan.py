"""How large the study is."""

from dataclasses import dataclass

MILD, LARGE = 1.0, 10.0  # noise, in units of the paper's mild one
SENSORS, FALSE_ALARMS = 5, 1e-3


@dataclass(frozen=True)
class Plan:
    lattice_cell_m: float = 5.0
    particle_cell_m: float | None = None
    particles: int | None = None
    noises: tuple[float, ...] = tuple(10 ** (step / 2) for step in range(-2, 7))
    counts: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 16, 20, 25)
    repeats: int = 12  # of each of the 40 scenarios, in training
    patterns: int = 48  # of each source, for placement
    tests: int = 1000
    quiet: int = 20_000  # windows, to set and then to count false alarms
    unseen: int = 8  # wind directions of the hard test
    scenarios: int = 3000  # for an SVM in the hard test
    templates: int = 2000  # for the Bayesian localizer there


QUICK = Plan(
    lattice_cell_m=10.0,
    particle_cell_m=10.0,
    particles=3000,
    noises=(MILD, LARGE, 1000.0),
    counts=(1, 2, 3, 4, 5, 8, 13),
    repeats=6,
    patterns=16,
    tests=200,
    quiet=4000,
    unseen=2,
    scenarios=400,
    templates=1000,
)
