"""The contract of a rain method, and the choice of one by name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from tocsin.errors import InputError
from tocsin.rain.network import Labels, Network
from tocsin.rain.totals import windows_of
from tocsin.readings.archive import Arrays
from tocsin.readings.rainfall import Singles
from tocsin.readings.tables import Floats
from tocsin.readings.times import Ints
from tocsin.readings.words import one_of, quoted

METHODS = {
    "default": "hazard.Hazard",
    "threshold": "threshold.Threshold",
    "return-period": "return_period.ReturnPeriod",
    "cnn": "paper.Cnn",
    "mlp": "paper.Mlp",
    "svm": "paper.Svm",
}


class TooShort(InputError):
    """The record holds too little to learn from."""


@dataclass
class Method(ABC):
    """A dataclass of options that JSON can hold. `fit` learns arrays whose names end in _."""

    takes_forecasts: ClassVar[bool] = False  # it reads rain only through `totals`

    @property
    def learns(self) -> bool:
        """Whether it learns from emergencies, and so predicts a calibrated probability."""
        return True

    @abstractmethod
    def fit(self, network: Network, labels: Labels, seed: int = 0) -> Self:
        """Learn from the rows whose labels are known."""

    @abstractmethod
    def predict(self, network: Network, first: int, stop: int) -> Floats:
        """[row, zone] for rows `first` to `stop`, each from its own and earlier rain only.

        The network has the gauges and zones of `fit`. Higher means more danger.
        """

    def cutoffs(self) -> Floats:
        """Where each level starts, for a method that does not learn."""
        raise NotImplementedError

    def blame(self, network: Network, totals: Singles) -> Singles:
        """[window, row, gauge]: higher for the totals that drive a warning."""
        return totals

    def describe(self) -> str:
        """What was learned, if a sentence can say it."""
        return ""

    def windows(self, network: Network) -> Ints:
        return windows_of(network, (1, 24))

    def learned(self) -> Arrays:
        return {name: np.asarray(value) for name, value in vars(self).items() if name.endswith("_")}


def make_method(name: str, **options: Any) -> Method:
    one_of("method", name, METHODS)
    module, _, kind = METHODS[name].partition(".")
    maker = getattr(import_module(f"tocsin.rain.{module}"), kind)
    if unknown := set(options) - set(vars(maker())):
        raise InputError(f"The method {name} has no option {quoted(min(unknown))}.")
    method: Method = maker(**options)
    return method
