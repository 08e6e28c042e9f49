"""Monte Carlo releases, made from steady responses."""

from tocsin.release.scenarios.ensemble import Ensemble, Scenarios
from tocsin.release.scenarios.sensor import SensorModel

__all__ = ["Ensemble", "Scenarios", "SensorModel"]
