"""What a sensor adds to the gas that reaches it."""

from dataclasses import dataclass

import numpy as np

from tocsin.dispersion.pulses import Singles

SIGMAS = 3.0  # of noise and drift, which a reading must reach to count as seen


@dataclass(frozen=True)
class SensorModel:
    """In the readings' unit. With noise alone, it is equation 1 of Locke and Paschalidis."""

    noise: float  # the standard deviation of a reading
    detection_limit: float = 0.0  # a reading below it is 0
    drift: float = 0.0  # the standard deviation of the baseline's change over a row
    dropout: float = 0.0  # the chance that a sensor is off for a whole window

    def limit(self, rows: int) -> float:
        """The least concentration that is seen within a window of so many rows."""
        return max(self.detection_limit, SIGMAS * float(np.hypot(self.noise, self.drift * rows)))

    def read(self, gas: Singles, rng: np.random.Generator) -> Singles:
        """Turn gas [window, sensor, row] into readings, in place. NaN where a sensor is off."""
        ramp = np.arange(gas.shape[2], dtype=np.float32) * np.float32(self.drift)
        size = max(2**17 // max(gas[:1].size, 1), 1)  # stays in the processor's cache
        for part in np.split(gas, range(size, len(gas), size)):
            part += np.float32(self.noise) * rng.standard_normal(part.shape, np.float32)
            if self.drift:
                part += rng.standard_normal((*part.shape[:2], 1), np.float32) * ramp
            if self.detection_limit:
                part *= part >= self.detection_limit
        if self.dropout:
            gas[rng.random(gas.shape[:2]) < self.dropout] = np.nan
        return gas

    def quiet(self, shape: tuple[int, int, int], rng: np.random.Generator) -> Singles:
        """Windows with no gas."""
        return self.read(np.zeros(shape, np.float32), rng)
