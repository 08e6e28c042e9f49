"""The four feature forms of Locke and Paschalidis (2015)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tocsin.dispersion.response import Floats
from tocsin.readings.words import one_of
from tocsin.release.trained.base import (
    BaseEstimator,
    TransformerMixin,
    block_means,
    positive,
    windows_of,
)

FORMS = ("samples", "blocks", "mean", "max")


class Features(TransformerMixin, BaseEstimator):
    """Each sensor's features lie side by side. `max` is the highest reading and its time.

    Concentrations share one scale, and times another, on which each has a variance of 1. With a
    `knee`, a concentration c first becomes asinh(c / knee), so that rates far apart look alike.
    """

    def __init__(self, form: str = "max", block: int = 12, knee: float | None = None) -> None:
        self.form, self.block, self.knee = form, block, knee

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        one_of("form of features", self.form, FORMS)
        positive(block=self.block, knee=self.knee)
        windows = windows_of(X)
        self.shape_ = np.array(windows.shape[1:])
        variance = self._unscaled(windows).var(axis=0).mean(axis=0)
        variance = variance if self.form == "max" else np.full_like(variance, variance.mean())
        self.scale_ = np.sqrt(np.where(variance > 0, variance, 1))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        values = self._unscaled(windows_of(X, self.shape_)) / self.scale_
        return np.asarray(values.reshape(len(values), -1))

    def _unscaled(self, windows: np.typing.NDArray[np.float32]) -> Floats:
        """[window, sensor, feature]."""
        if self.form == "max":
            times = windows.argmax(axis=2)[..., None]
            values = np.take_along_axis(windows, times, 2)
        else:
            sizes = {"samples": 1, "blocks": int(np.ceil(self.block)), "mean": windows.shape[2]}
            values = block_means(windows, sizes[self.form])
        levels = np.arcsinh(values.astype(float) / self.knee) if self.knee else values.astype(float)
        return np.concatenate([levels, times], axis=2) if self.form == "max" else levels
