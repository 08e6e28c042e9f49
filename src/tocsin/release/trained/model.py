"""A detector and a localizer that were trained on a site's scenarios, and their file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats
from tocsin.errors import InputError
from tocsin.readings.archive import Format
from tocsin.readings.words import listing, one_of, quoted, suggestion
from tocsin.release.scenarios.of_site import XYZ
from tocsin.release.trained.base import Labels, positive
from tocsin.release.trained.bayes import BayesLocalizer
from tocsin.release.trained.detectors import MatchedDetector, OneClassDetector, ThresholdDetector
from tocsin.release.trained.features import Features
from tocsin.release.trained.markov import MarkovLocalizer
from tocsin.release.trained.svm import SvmLocalizer
from tocsin.site import GasSite

FORMAT = Format("tocsin-gas-model", 1, "a gas model")
DETECTORS = {
    "matched": MatchedDetector,
    "one-class": OneClassDetector,
    "threshold": ThresholdDetector,
}
LOCALIZERS = {"bayes": BayesLocalizer, "svm": SvmLocalizer, "markov": MarkovLocalizer}
_SHARED = {"false_alarm_rate": None, "scenarios": None, "detector_features": "mean", "block": 5}
_SVM = {"features": "max", "compress": True, **SvmLocalizer().get_params()}
OPTIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "bayes": {"detector": "matched", **_SHARED},
    "svm": {"detector": "one-class", **_SHARED, **_SVM},
    "markov": {"detector": "one-class", **_SHARED, **MarkovLocalizer().get_params()},
    "one-class": {"detector": "one-class", **_SHARED},
    "threshold": {"detector": "threshold", **_SHARED},
}
_KINDS = {kind.__name__: kind for kind in (Features, *DETECTORS.values(), *LOCALIZERS.values())}
MOVED_M = 0.5


def options_of(method: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The method's options, with their defaults."""
    if method not in OPTIONS:
        hint = suggestion(method, OPTIONS)
        raise InputError(f"Unknown method {quoted(method)} for gas. {hint}")
    options = dict(OPTIONS[method])
    names = {name.lower(): name for name in options}
    for name, value in (given or {}).items():
        if name.lower() not in names:
            hint = suggestion(name, options)
            raise InputError(f"The method {method} has no option {quoted(name)}. {hint}")
        options[names[name.lower()]] = value
    one_of("detector", options.get("detector", "matched"), DETECTORS)
    if not isinstance(options.get("compress", True), bool):
        raise InputError("compress must be true or false.")
    positive(**{name: options.get(name) for name in ("false_alarm_rate", "scenarios")})
    return options


@dataclass(eq=False)
class GasModel:
    """`parts` has a `detector`, perhaps a `localizer`, and the features that each of them takes.

    A model of the default method has none, and holds only the name of its dispersion model.
    """

    method: str
    options: dict[str, Any]
    unit: str = ""
    interval_s: float = 0.0
    rows: int = 0  # in a window
    noise: float = 0.0  # of a reading
    limit: float = 0.0  # above which a reading counts as gas
    censored: float = 0.0  # below which one is taken as 0
    sensors: dict[str, list[float]] = field(default_factory=dict, repr=False)  # x, y and z
    sources: dict[str, list[float]] = field(default_factory=dict, repr=False)  # that it can name
    parts: dict[str, Any] = field(default_factory=dict, repr=False)

    def alarms(self, windows: Singles) -> np.typing.NDArray[np.bool_]:
        """For windows [window, sensor, row] of readings above their baselines."""
        return np.asarray(self.parts["detector"].predict(self.input_of("detector", windows)) < 0)

    def named(self, windows: Singles, wind: Floats) -> Labels:
        """The source of each window. `wind` is [window, (from_deg, speed)], NaN where unknown."""
        given = {"wind": wind} if self.method == "bayes" else {}
        localizer = self.parts["localizer"]
        return np.asarray(localizer.predict(self.input_of("localizer", windows), **given))

    def input_of(self, part: str, windows: Singles) -> Any:
        form = self.parts.get(f"{part}_features")
        return windows if form is None else form.transform(windows)

    def check(self, site: GasSite, interval_s: float) -> None:
        """Refuse a site that is not the one that it was trained for."""
        sensors = _moved(self.sensors, site.sensors)
        sources = _moved(self.sources, site.sources) if self.sources else []
        if sensors or sources:
            problem = (
                f"other sensors: {listing(sensors)}"
                if sensors
                else f"other sources: {listing(sources)}"
            )
            problem += " are new, gone or moved"
        elif site.unit != self.unit:
            problem = f"readings in {self.unit}, and this site's are in {site.unit}"
        elif interval_s != self.interval_s:
            problem = f"a reading every {self.interval_s:g} s, and not every {interval_s:g} s"
        else:
            return
        raise InputError(f"The model was trained for {problem}. Train one for this site.")

    def save(self, path: str | os.PathLike[str]) -> None:
        facts: dict[str, Any] = vars(self) | {"parts": {}}
        arrays: dict[str, Any] = {}
        for name, part in self.parts.items():
            settings = {k: v for k, v in part.get_params().items() if k != "templates"}
            facts["parts"][name] = [type(part).__name__, settings]
            arrays |= {f"{name}.{k}": v for k, v in vars(part).items() if k.endswith("_")}
        FORMAT.write(path, facts, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "GasModel":
        with FORMAT.open(path) as (facts, arrays):
            parts = {name: _KINDS[kind](**own) for name, (kind, own) in facts["parts"].items()}
            for key, values in arrays.items():
                name, learned = key.split(".")
                vars(parts[name])[learned] = values[()]
            names = vars(cls)["__dataclass_fields__"].keys() - {"parts"}
            return cls(**{name: facts[name] for name in names}, parts=parts)


def positions(places: pd.DataFrame | None) -> dict[str, list[float]]:
    return (
        {}
        if places is None
        else dict(zip(places.index, places[XYZ].to_numpy().tolist(), strict=True))
    )


def _moved(before: dict[str, list[float]], places: pd.DataFrame | None) -> list[str]:
    now, nowhere = positions(places), [np.nan] * 3
    return [
        name
        for name in before | now
        if not np.allclose(before.get(name, nowhere), now.get(name, nowhere), 0, MOVED_M)
    ]
