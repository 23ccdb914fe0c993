"""healpy: the power spectrum of a map of the sky."""

import healpy
import numpy as np

from . import Step, random_array


def spectrum(side: int) -> Step:
    sky = random_array(healpy.nside2npix(side)).astype(np.float64) - 0.5
    return lambda: np.asarray(healpy.anafast(sky))


def small() -> Step:
    return spectrum(side=16)


def large() -> Step:
    return spectrum(side=128)
