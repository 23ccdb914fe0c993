"""PySCF: the Coulomb and exchange matrices of a row of water molecules, as in one round of Hartree-Fock."""

import numpy as np
from pyscf import gto, scf

from . import Step, random_array

WATER = [("O", 0.0, 0.0), ("H", 0.76, 0.59), ("H", -0.76, 0.59)]
ANGSTROMS_APART = 3.0


def fock_matrices(molecules: int, basis: str) -> Step:
    atoms = [(element, (x, y, ANGSTROMS_APART * index)) for index in range(molecules) for element, x, y in WATER]
    system = gto.M(atom=atoms, basis=basis, verbose=0)
    half = random_array(system.nao, system.nao).astype(np.float64)
    return lambda: np.array(scf.hf.get_jk(system, half + half.T))


def small() -> Step:
    return fock_matrices(molecules=1, basis="sto-3g")


def large() -> Step:
    return fock_matrices(molecules=3, basis="6-31g")
