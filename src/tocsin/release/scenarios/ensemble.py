"""The releases that a site may have, and draws from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.dispersion import pulses
from tocsin.dispersion.atlas import Atlas
from tocsin.dispersion.pulses import Pulses, Singles
from tocsin.dispersion.response import Floats, Ints
from tocsin.dispersion.steady import among
from tocsin.errors import InputError
from tocsin.readings.wind import WindRose
from tocsin.release.scenarios.sensor import SensorModel

# With a model error of 1: the vane's, then those of the logarithms of a sensor's level and delay.
VEER_DEG, GAIN_ERROR, DELAY_ERROR = 10.0, 0.5, 0.25
FREEDOM, WORST = 3, 3.0  # they have Student's tails, up to so many times their usual size
SECTORS = 8  # a rose with fewer directions means just those
MAX_VALUES = 2**30
Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A steady wind from the rose, and releases with log-uniform rates and durations."""

    atlas: Atlas = field(repr=False)  # from the sources to the sensors
    sources: tuple[str, ...] = field(repr=False)
    rose: WindRose = field(repr=False)
    sensor: SensorModel
    rows: int  # in a window
    interval_s: float
    unit_kg_m3: float
    rate_kg_h: Span
    duration_s: Span
    start_s: Span = (0.0, 0.0)  # from the window's start
    simultaneous: int = 1  # the most sources at once
    model_error: float = 1.0

    @property
    def limit(self) -> float:
        return self.sensor.limit(self.rows)

    def draw(self, count: int, rng: np.random.Generator, only: Ints | None = None) -> "Scenarios":
        """Releases from only these sources, by default all, which take turns as the first."""
        rose, pool = self.rose, np.arange(len(self.sources)) if only is None else only
        wind = rng.choice(len(rose.frequency), count, p=rose.frequency)
        most = min(self.simultaneous, len(pool))
        chosen = np.resize(rng.permutation(len(pool)), count)[:, None]
        for taken in range(1, most):  # evenly among those that are left
            other = rng.integers(len(pool) - taken, size=count)
            for earlier in np.sort(chosen, axis=1).T:
                other += other >= earlier
            chosen = np.column_stack([chosen, other])
        emitting = np.arange(most) <= rng.integers(most, size=(count, 1))

        error = self.model_error * np.sqrt(FREEDOM / rng.chisquare(FREEDOM, count)).clip(0, WORST)

        def log_uniform(span: Span) -> Floats:
            return np.asarray(span[0] * (span[1] / span[0]) ** rng.random(chosen.shape))

        return Scenarios(
            self,
            (rose.from_deg[wind] + sector_deg(rose) * rng.uniform(-0.5, 0.5, count)) % 360,
            rose.speed_m_s[wind],
            np.where(emitting, pool[chosen], -1),
            log_uniform(self.rate_kg_h),
            rng.uniform(*self.start_s, chosen.shape),
            log_uniform(self.duration_s),
            rng.normal(0, VEER_DEG * error),
            error,
            rng.integers(2**64, size=count, dtype=np.uint64),
        )

    def every(self, from_deg: Floats, speed_m_s: Floats) -> "Scenarios":
        """A middling release from each source in each of these winds, with no model error."""
        wind, source = np.indices((len(from_deg), len(self.sources))).reshape(2, -1)
        usual = middle(self.rate_kg_h), np.mean(self.start_s), middle(self.duration_s)
        return Scenarios(
            self,
            from_deg[wind],
            speed_m_s[wind],
            source[:, None],
            np.full((len(wind), 1), usual[0]),
            np.full((len(wind), 1), usual[1]),
            np.full((len(wind), 1), usual[2]),
            np.zeros(len(wind)),
            np.zeros(len(wind)),
            np.zeros(len(wind), np.uint64),
        )


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Arrays are [scenario], or [scenario, release] with -1 as the source of none."""

    ensemble: Ensemble
    from_deg: Floats = field(repr=False)  # as the vane reads
    speed_m_s: Floats = field(repr=False)
    source: Ints = field(repr=False)
    rate_kg_h: Floats = field(repr=False)
    start_s: Floats = field(repr=False)
    duration_s: Floats = field(repr=False)
    veer_deg: Floats = field(repr=False)  # the true direction less the vane's
    error: Floats = field(repr=False)  # the size of the model's errors
    key: NDArray[np.uint64] = field(repr=False)

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, index: slice | NDArray[np.generic]) -> "Scenarios":
        return Scenarios(self.ensemble, *(getattr(self, f.name)[index] for f in fields(self)[1:]))

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.ensemble.atlas.sensors

    @property
    def labels(self) -> NDArray[np.str_]:
        """The first source of each."""
        return np.array(self.ensemble.sources)[self.source[:, 0]]

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each release of each scenario."""
        at = scenario, _ = np.nonzero(self.source >= 0)
        x, y, _ = self.ensemble.atlas.points[self.source[at]].T
        columns = {"scenario": scenario, "source": np.array(self.ensemble.sources)[self.source[at]]}
        columns |= {"x_m": x, "y_m": y, "rate_kg_h": self.rate_kg_h[at]}
        columns |= {"start_s": self.start_s[at], "duration_s": self.duration_s[at]}
        wind = {"wind_from_deg": self.from_deg, "wind_speed_m_s": self.speed_m_s}
        return pd.DataFrame(columns | {name: values[scenario] for name, values in wind.items()})

    def gas(self, sensors: Sequence[int] | Ints | None = None) -> Singles:
        """[scenario, sensor, row] in the site's unit, at the sensors with these numbers or all."""
        chosen, rows = self._chosen(sensors), self.ensemble.rows
        if len(self) * len(chosen) * rows > MAX_VALUES:
            raise InputError(
                f"{len(self):,} scenarios of {len(chosen):,} sensors and {rows:,} readings are over"
                f" {MAX_VALUES:,} values. Take fewer at a time, or a shorter window."
            )
        return pulses.series(self.ensemble.atlas.codes, chosen, self._pulses(), rows)

    def readings(self, sensors: Sequence[int] | Ints | None = None, seed: int = 0) -> Singles:
        """The gas as the sensors read it. NaN where one is off."""
        return self.ensemble.sensor.read(self.gas(sensors), np.random.default_rng(seed))

    def peaks(self, sensors: Ints | None = None) -> tuple[Singles, NDArray[np.uint16]]:
        """[scenario, sensor]: the most gas, and the first row in which it is seen, or `rows`."""
        own = self.ensemble
        return pulses.peaks(
            own.atlas.codes, self._chosen(sensors), self._pulses(), own.rows, own.limit
        )

    def _chosen(self, sensors: Sequence[int] | Ints | None) -> Ints:
        every = np.arange(len(self.sensors))
        return every if sensors is None else every[np.asarray(sensors, int)]

    def _pulses(self) -> Pulses:
        own = self.ensemble
        return Pulses(
            among(own.atlas.from_deg, self.from_deg + self.veer_deg),
            1 / self.speed_m_s if own.atlas.scales else np.ones(len(self)),
            1 / own.interval_s,
            np.ascontiguousarray(self.source),
            self.rate_kg_h / 3600 / own.unit_kg_m3,
            self.start_s / own.interval_s,
            (self.start_s + self.duration_s) / own.interval_s,
            np.ascontiguousarray(self.key),
            GAIN_ERROR * self.error,
            DELAY_ERROR * self.error,
        )


def middle(span: Span) -> float:
    return float(np.sqrt(span[0] * span[1]))


def sector_deg(rose: WindRose) -> float:
    """The width of the rose's sectors."""
    directions = np.unique(rose.from_deg % 360)
    gaps = np.diff(directions, append=directions[0] + 360)
    return float(gaps.min()) if gaps.min() <= 360 / SECTORS else 0.0
