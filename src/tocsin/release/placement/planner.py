"""Choosing among an ensemble's sensors, by one of three methods."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Never

import numpy as np
from tqdm import tqdm

from tocsin.dispersion.response import Floats, Ints
from tocsin.errors import InputError
from tocsin.readings.words import one_of
from tocsin.release.placement.ambiguity import Ambiguity, Hypotheses
from tocsin.release.placement.coverage import Coverage, Proof
from tocsin.release.placement.search import Limits, Loss, ranked, search
from tocsin.release.scenarios import Ensemble, Scenarios

if TYPE_CHECKING:
    from tocsin.release.placement.radius_margin import RadiusMargin

METHODS, OBJECTIVES = ("default", "coverage", "radius-margin"), ("share", "time")
FRESH_PLACES = 100  # for the trial, where no sources are listed
SCENARIOS, WORK = (1500, 10_000), 5e7  # the least and the most; scenarios times hypotheses
SEARCHED = 4000  # the most for the default, whose every step weighs them all
MAX_COUNT, CURVE = 200, 24


@dataclass(frozen=True)
class Request:
    count: int | None = None
    budget: float | None = None
    method: str = "default"
    objective: str | None = None
    keep: bool = False
    redundant: bool = False

    def __post_init__(self) -> None:
        one_of("method", self.method, METHODS)
        one_of("objective", self.objective or OBJECTIVES[0], OBJECTIVES)
        if self.count is None and self.budget is None:
            raise InputError("Say how many sensors to place, by a count, a budget or both.")
        if self.count is not None and self.count not in range(MAX_COUNT + 1):
            raise InputError(f"The count must be a whole number up to {MAX_COUNT}.")
        if self.count == 0 and not self.keep:
            raise InputError("The count must be 1 or more, unless the site's sensors are kept.")
        if self.budget is not None and not 0 < self.budget < np.inf:
            raise InputError("The budget must be a number above 0.")
        if self.objective and self.method != "coverage":
            raise InputError("Only the method coverage takes an objective.")
        if self.method == "radius-margin" and (self.budget or self.keep or self.redundant):
            raise InputError(
                "radius-margin takes no budget, kept sensors or lost sensor. The other methods do."
            )


@dataclass(frozen=True, eq=False)
class Planner:
    """Where no sources are `listed`, the ensemble's last are kept for the trial."""

    ensemble: Ensemble
    listed: bool = True
    anemometer: bool = True
    seed: int = 0
    progress: bool = False

    @cached_property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses.of(self.ensemble, self.anemometer, self._known)

    def scenarios(self, count: int) -> Scenarios:
        """To plan with."""
        return self.ensemble.draw(count, self._rng(0), np.arange(self._known))

    def trial(self) -> Ambiguity:
        """Fresh scenarios. With no list, they are also from fresh places."""
        places, rng = np.arange(len(self.ensemble.sources)), self._rng(1)
        fresh = self.ensemble.draw(
            self._count, rng, None if self.listed else places[-FRESH_PLACES:]
        )
        return Ambiguity(self.hypotheses, fresh, self.listed, rng)

    def ambiguity(self, redundant: bool = False) -> Ambiguity:
        scenarios = self.scenarios(min(self._count, SEARCHED))
        return Ambiguity(self.hypotheses, scenarios, self.listed, self._rng(2), redundant)

    def gains(self, objective: str) -> np.typing.NDArray[np.float32]:
        """[scenario, candidate]: 1 if it is seen, or the share of the window that is then left."""
        own = self.ensemble
        first = self.scenarios(SCENARIOS[1]).peaks()[1]
        first[self._rng(2).random(first.shape, np.float32) < own.sensor.dropout] = own.rows
        gains = 1 - first / np.float32(own.rows)
        return np.asarray(gains if objective == "time" else gains > 0, np.float32)

    def choose(self, request: Request, limits: Limits) -> tuple[Ints, list[Ints], Proof | None]:
        """The network, those of the curve, and the proof if there is one."""
        free, proof = len(limits.costs) - len(limits.kept), None
        if request.method == "radius-margin":
            voted = self._radius_margin()
            sizes = _sizes(limits.count, free, 1)
            return voted.chosen(limits.count), [voted.chosen(size) for size in sizes], None
        loss: Loss
        if request.method == "coverage":
            loss = coverage = Coverage(self.gains(request.objective or "share"), request.redundant)
            chosen, proof = coverage.solve(limits) if limits.count else ([], None)
        else:
            with tqdm(
                desc="Placing", unit=" steps", disable=not self.progress or None, leave=False
            ) as bar:
                loss = _Counted(self.ambiguity(request.redundant), bar)
                chosen = search(loss, limits, 1 if limits.count > 8 else 3) if limits.count else []
        sizes = _sizes(len(chosen), free, int(not len(limits.kept)))
        order = ranked(loss, limits, chosen, sizes[-1])
        networks = [limits.network(order[:size]) for size in sizes]
        return limits.network(order[: len(chosen)]), networks, proof

    def _radius_margin(self) -> "RadiusMargin":
        # Only this method waits for scikit-learn to load.
        from tocsin.release.placement.radius_margin import RadiusMargin
        from tocsin.release.trained import Features

        voted, own = RadiusMargin(), self.ensemble
        scenarios = self.scenarios(min(voted.patterns * len(own.sources), SCENARIOS[1]))
        parts = [scenarios[first : first + 256] for first in range(0, len(scenarios), 256)]
        form = Features("max", knee=own.limit).fit(parts[0].readings(seed=self.seed))
        features = np.concatenate(
            [form.transform(part.readings(seed=self.seed + k)) for k, part in enumerate(parts)]
        )
        return voted.fit(features.reshape(len(features), -1, 2), scenarios.labels)

    @property
    def _known(self) -> int:
        return len(self.ensemble.sources) - FRESH_PLACES * (not self.listed)

    @property
    def _count(self) -> int:
        work = len(self.hypotheses) + 5 * len(self.ensemble.atlas.sensors)
        return int(np.clip(WORK / work, *SCENARIOS))

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])


@dataclass(frozen=True)
class _Counted:
    loss: Loss
    bar: "tqdm[Never]"

    def screen(self, chosen: Ints) -> Floats:
        return self.loss.screen(chosen)

    def added(self, chosen: Ints, candidates: Ints) -> Floats:
        self.bar.update()
        return self.loss.added(chosen, candidates)


def _sizes(count: int, free: int, least: int) -> list[int]:
    """Numbers of new sensors for the curve, which runs on past the one that was asked for."""
    most = min(count + min(max(count // 2, 4), 10), free)
    return sorted({count, *np.linspace(least, most, CURVE).round().astype(int).tolist()})
