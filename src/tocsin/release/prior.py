"""Where a release may be, and how wrong the dispersion model may be, before any reading."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from tocsin.dispersion.response import Floats, Places
from tocsin.site.buildings import Buildings
from tocsin.site.gas import Area

# A hypothesis is a row of: x, y, ln z, wind veer in degrees, ln width, ln depth.
X, Y, LOG_Z, VEER, LOG_WIDTH, LOG_DEPTH = range(6)
# Standard deviations of the last three: the part that stays with a site, and each event's own.
SITE_ERROR, EVENT_ERROR = np.array([8.0, 0.25, 0.25]), np.array([6.0, 0.25, 0.25])
LISTED, UNLISTED, OFFSITE = 0.85, 0.11, 0.04
SOURCE_RADIUS_M = 6.0  # holds 90% of the leaks of a listed source, unless the list says otherwise
USUAL_HEIGHT_M, HEIGHT_SPREAD = 1.5, 0.9  # log-normal, for a source that is on no list
LISTED_HEIGHT_SPREADS = np.array([0.15, 0.7])  # at the listed height, or somewhere below it
ROOF = 0.1  # how likely a leak is on a square metre of roof, against one of open ground
OFFSITE_REACH = 3.0  # times the area's size
# A Kronecker sequence covers the area evenly, where random draws would leave holes.
STRIDES = np.array([0.754877666, 0.569840291, *np.sqrt([2, 3, 5, 7, 11]) % 1])


def places(hypotheses: Floats, start: ArrayLike = -1e9, stop: ArrayLike = 1e9) -> Places:
    x, y, log_z, veer, log_width, log_depth = hypotheses.T
    width, depth = np.exp(log_width), np.exp(log_depth)
    return Places.at(
        x, y, np.exp(log_z), veer_deg=veer, width=width, depth=depth, start=start, stop=stop
    )


def _normal(value: Floats, mean: Floats | float, sigma: Floats | float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((value - mean) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi)))


@dataclass(frozen=True)
class Bias:
    """The model error that a site's events share, such as a vane that is not set to north."""

    mean: Floats = field(default_factory=lambda: np.zeros(3))
    variance: Floats = field(default_factory=lambda: SITE_ERROR**2)

    @property
    def sigma(self) -> Floats:
        """Of the next event's error about `mean`."""
        return np.asarray(np.sqrt(self.variance + EVENT_ERROR**2))

    def updated(self, hypotheses: Floats) -> "Bias":
        """Given one more event's posterior, by the laws of total mean and variance."""
        errors, before = hypotheses[:, VEER:], self.sigma**2
        gain = self.variance / before
        variance = self.variance - gain**2 * np.maximum(before - errors.var(axis=0), 0)
        # The floor lets it follow a vane that is moved.
        variance = np.maximum(variance, (SITE_ERROR / 3) ** 2)
        return Bias(self.mean + gain * (errors.mean(axis=0) - self.mean), variance)


@dataclass(frozen=True)
class Prior:
    """A mixture of origins: each listed source, then anywhere in the area, then off site."""

    area_m: Area
    names: tuple[str, ...]
    positions: Floats  # [source, 2]
    sigmas: Floats  # [source]
    log_heights: Floats  # [source, 2]
    buildings: Buildings
    roofed: float  # the share of the area
    bias: Bias = field(default_factory=Bias)

    @classmethod
    def of(cls, area_m: Area, sources: pd.DataFrame | None, buildings: Buildings) -> "Prior":
        spots = np.arange(4000)[:, None] * STRIDES[:2] % 1 * np.subtract(area_m[2:], area_m[:2])
        town = buildings, float((buildings.roof_m(*(spots + area_m[:2]).T) > 0).mean())
        if sources is None:
            return cls(area_m, (), np.empty((0, 2)), np.empty(0), np.empty((0, 2)), *town)
        radius = sources["radius_m"].fillna(SOURCE_RADIUS_M).clip(lower=0.5).to_numpy()
        xyz = buildings.in_open_air(sources[["x_m", "y_m", "z_m"]].to_numpy(float))
        positions, heights = xyz[:, :2], np.log(xyz[:, 2:].clip(0.2) * [1.0, 0.5])
        return cls(area_m, tuple(sources.index), positions, radius / 2.146, heights, *town)

    @property
    def weights(self) -> Floats:
        if not self.names:
            return np.array([1 - 2 * OFFSITE, 2 * OFFSITE])
        return np.append(np.full(len(self.names), LISTED / len(self.names)), [UNLISTED, OFFSITE])

    @property
    def corners(self) -> Floats:
        return np.reshape(self.area_m, (2, 2))

    @property
    def radius_m(self) -> float:
        """The area's half-diagonal."""
        return float(np.hypot(*np.ptp(self.corners, axis=0)) / 2)

    @property
    def reach_m(self) -> float:
        """How far gas from the farthest origin has to travel."""
        return (OFFSITE_REACH + 0.3) * self.radius_m

    @property
    def _shares(self) -> Floats:
        """Of the draws. Wide origins get more than their weight."""
        listed = len(self.names)
        shares = np.append(np.full(listed, 0.4 / max(listed, 1)), [0.48, 0.12])
        return np.asarray(shares / shares.sum())

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        listed = len(self.names)
        origin = np.searchsorted(np.cumsum(self._shares), (np.arange(count) + 0.5) / count)
        even = (rng.random(7) + np.arange(count)[:, None] * STRIDES) % 1
        draws = ndtri(even[:, :6].clip(1e-6, 1 - 1e-6))
        sample = draws * [1, 1, HEIGHT_SPREAD, *self.bias.sigma]
        sample[:, LOG_Z:] += [np.log(USUAL_HEIGHT_M), *self.bias.mean]
        at = np.flatnonzero(origin < listed)
        source, mode = origin[at], (2 * even[at, 6]).astype(int)
        sample[at, :2] = self.positions[source] + draws[at, :2] * self.sigmas[source, None]
        sample[at, LOG_Z] = (
            self.log_heights[source, mode] + draws[at, LOG_Z] * LISTED_HEIGHT_SPREADS[mode]
        )
        spots = 2 * even[:, :2] - 1
        # Off site: on a copy of the area's outline, enlarged by a log-uniform factor.
        at = np.flatnonzero(origin > listed)
        spots[at] *= (OFFSITE_REACH ** even[at, 6] / np.abs(spots[at]).max(axis=1))[:, None]
        at = np.flatnonzero(origin >= listed)
        sample[at, :2] = self.corners.mean(axis=0) + spots[at] * np.ptp(self.corners, axis=0) / 2
        return np.asarray(sample)

    def log_densities(self, hypotheses: Floats) -> tuple[Floats, Floats]:
        """Of the prior, and of what `sample` draws from."""
        densities, errors = self._densities(hypotheses) + 1e-310, self.log_errors(hypotheses)
        prior = self._joint(hypotheses, densities).sum(axis=1)
        return np.log(prior) + errors, np.log(densities @ self._shares) + errors

    def log_errors(self, hypotheses: Floats) -> Floats:
        """The density of the model's errors alone."""
        each = _normal(hypotheses[:, VEER:], self.bias.mean, self.bias.sigma)
        return np.asarray(np.log(each.prod(axis=1) + 1e-310))

    def origins(self, hypotheses: Floats) -> Floats:
        """The probability [hypothesis, origin] that each origin gave each hypothesis."""
        joint = self._joint(hypotheses, self._densities(hypotheses))
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def _joint(self, hypotheses: Floats, densities: Floats) -> Floats:
        joint = densities * self.weights
        if self.roofed:
            roofs = self.buildings.roof_m(hypotheses[:, X], hypotheses[:, Y])
            joint[:, -2] *= np.where(roofs > 0, ROOF, 1) / (1 - (1 - ROOF) * self.roofed)
        return joint

    def _densities(self, hypotheses: Floats) -> Floats:
        xy, log_z = hypotheses[:, :2], hypotheses[:, LOG_Z]
        near = _normal(xy[:, None], self.positions, self.sigmas[:, None]).prod(axis=2)
        level = _normal(log_z[:, None, None], self.log_heights, LISTED_HEIGHT_SPREADS).mean(axis=2)
        sides = np.ptp(self.corners, axis=0)
        scale = np.abs((xy - self.corners.mean(axis=0)) / (sides / 2)).max(axis=1)
        anywhere = _normal(log_z, np.log(USUAL_HEIGHT_M), HEIGHT_SPREAD) / sides.prod()
        ring = (scale > 1) & (scale <= OFFSITE_REACH)
        offsite = ring / (2 * np.log(OFFSITE_REACH) * np.maximum(scale, 1) ** 2)
        return np.column_stack([near * level, anywhere * (scale <= 1), anywhere * offsite])
