"""PySCF: parts of a Hartree-Fock calculation on a row of water molecules."""

import numpy as np
from pyscf import gto, scf

from . import Step, random_array

WATER = [("O", 0.0, 0.0), ("H", 0.76, 0.59), ("H", -0.76, 0.59)]
ANGSTROMS_APART = 3.0


def water(molecules: int, basis: str) -> gto.Mole:
    atoms = [(element, (x, y, ANGSTROMS_APART * index)) for index in range(molecules) for element, x, y in WATER]
    return gto.M(atom=atoms, basis=basis, verbose=0)


def small() -> Step:
    """The Coulomb and exchange matrices. So few orbitals make one task, for which the other threads wait."""
    system = water(molecules=1, basis="sto-3g")
    half = random_array(system.nao, system.nao).astype(np.float64)
    return lambda: np.array(scf.hf.get_jk(system, half + half.T))


def large() -> Step:
    """The electron repulsion integrals."""
    system = water(molecules=3, basis="6-31g")
    return lambda: np.asarray(system.intor("int2e", aosym="s8"))
