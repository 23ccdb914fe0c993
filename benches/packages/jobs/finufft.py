"""FINUFFT: the spectrum of samples that lie at irregular points of a plane."""

import finufft
import numpy as np

from . import THREADS, Step, random_array


def spectrum(points: int, modes: int) -> Step:
    x, y, real, imaginary = 2 * np.pi * random_array(4, points).astype(np.float64) - np.pi
    samples = real + 1j * imaginary
    return lambda: np.abs(finufft.nufft2d1(x, y, samples, (modes, modes), nthreads=THREADS, showwarn=0))


def small() -> Step:
    return spectrum(points=2000, modes=32)


def large() -> Step:
    return spectrum(points=300_000, modes=400)
