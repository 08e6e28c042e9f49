"""Frozen surface-layer turbulence to carry through the inlet, by Mann's (1998) method.

Isotropic eddies with von Karman's spectrum are sheared for a lifetime that falls with their size.
The field has no divergence, and has the spectra and the shear stress of neutral air.
"""

import numpy as np
from scipy import fft
from scipy.special import hyp2f1

from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban.flow import Singles

ANISOTROPY, LENGTH = 3.9, 0.59  # Mann's fit to Kaimal's spectra; the length is over the height
ENERGY = 8.9  # the sum of the three variances in those spectra, over u*^2
SHORTEST = 4.0  # cells: a shorter wave would enter the lattice as noise


def gusts(
    shape: tuple[int, int, int], spacing: float, height: float, seed: int, slant: float = 0.0
) -> Singles:
    """[x, component, z, y] over u*, periodic, with no mean along x and no net flow through a plane.

    Planes are `spacing` cells apart. The eddies are those found `height` cells above the ground.
    The wind, and with it the row of planes and the first component, is turned from the planes'
    normal towards y by the angle whose tangent is `slant`.
    """
    planes, layers, width = shape
    unit = 2 * np.pi * LENGTH * height
    in_plane, k3 = np.meshgrid(unit * fft.fftfreq(width), unit * fft.fftfreq(layers))
    sizes = np.geomspace(1e-3, 1e4, 400)
    lifetimes = ANISOTROPY * sizes ** (-2 / 3) / np.sqrt(hyp2f1(1 / 3, 17 / 6, 4 / 3, -(sizes**-2)))
    waves = np.zeros((planes // 2 + 1, 3, layers, width), np.complex64)
    rng = np.random.default_rng(seed)
    for index, k1 in enumerate(unit * fft.rfftfreq(planes, spacing)[1:], 1):
        k2 = in_plane * np.hypot(1, slant) - k1 * slant
        size = np.sqrt(k1**2 + k2**2 + k3**2)
        noise = rng.standard_normal((3, layers, width, 2)).view(complex)[..., 0]
        modes = _sheared(noise, k1, k2, k3, np.interp(size, sizes, lifetimes))
        modes[:, 0, 0] = 0
        waves[index] = fft.ifft2(modes * (size < unit / SHORTEST))
    field = np.empty((planes, 3, layers, width), np.float32)
    for z in range(layers):
        field[:, :, z] = fft.irfft(waves[:, :, z], planes, axis=0)
    energy = sum(np.square(plane, dtype=float).sum() for plane in field) / (field.size / 3)
    field *= np.float32(np.sqrt(ENERGY / energy))
    return field


def _sheared(noise: Floats, k1: float, k2: Floats, k3: Floats, shear: Floats) -> Floats:
    """The velocity's modes at wave numbers in units of the eddies' size, after rapid distortion."""
    k30 = k3 + shear * k1  # before it
    level = k1**2 + k2**2
    now, before = level + k3**2, level + k30**2
    u, v, w = np.cross(np.broadcast_arrays(k1, k2, k30), noise, axis=0) / (1 + before) ** (17 / 12)
    turn = np.arctan2(shear * k1 * np.sqrt(level), before - k30 * k1 * shear)
    c1 = shear * k1**2 * (before - 2 * k30**2 + shear * k1 * k30) / (now * level)
    c2 = k2 * before / level**1.5 * turn
    return np.array([u + (c1 - k2 / k1 * c2) * w, v + (k2 / k1 * c1 + c2) * w, before / now * w])
