"""What the estimators share: scikit-learn's bases, and checks of their input."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.errors import InputError

if TYPE_CHECKING:  # scikit-learn has no type annotations

    class BaseEstimator:
        def get_params(self) -> dict[str, Any]: ...

    class ClassifierMixin: ...

    class OutlierMixin: ...

    class TransformerMixin: ...

else:
    from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, TransformerMixin

__all__ = ["BaseEstimator", "ClassifierMixin", "OutlierMixin", "TransformerMixin"]

Labels = NDArray[Any]


def windows_of(X: ArrayLike, shape: ArrayLike | None = None) -> NDArray[np.float32]:
    """With 0 where a sensor is off. `shape` is that of a window in training."""
    windows = np.asarray(X, np.float32)
    if windows.ndim != 3 or not windows.size:
        raise ValueError("X must be [window, sensor, row]")
    if shape is not None and windows.shape[1:] != tuple(np.asarray(shape)):
        raise ValueError(f"a window is {windows.shape[1:]}, and was {shape!r} in training")
    return np.nan_to_num(windows) if np.isnan(windows.sum()) else windows


def block_means(windows: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """The last block may be shorter."""
    rows = windows.shape[2]
    block = np.arange(rows) // size
    weights = (block[:, None] == np.unique(block)) / np.bincount(block)
    means = windows.reshape(-1, rows) @ weights.astype(np.float32)
    return np.asarray(means.reshape(*windows.shape[:2], -1))


def positive(**values: object) -> None:
    """None stands for a default."""
    for name, value in values.items():
        number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if value is not None and not (number and 0 < value < np.inf):  # type: ignore[operator]
            raise InputError(f"{name} must be a number above 0, not {value!r}.")
