"""Qulacs: a quantum circuit of rotations and entangling gates, with one parallel loop for each gate."""

import numpy as np
import qulacs

from . import Result, Step, random_array


def simulation(qubits: int, layers: int) -> Step:
    circuit = qulacs.QuantumCircuit(qubits)
    for angles in random_array(layers, qubits).tolist():
        for qubit, angle in enumerate(angles):
            circuit.add_RX_gate(qubit, angle)
            circuit.add_CNOT_gate(qubit, (qubit + 1) % qubits)

    def step() -> Result:
        state = qulacs.QuantumState(qubits)
        circuit.update_quantum_state(state)
        return np.abs(state.get_vector())

    return step


def small() -> Step:
    return simulation(qubits=14, layers=4)


def large() -> Step:
    return simulation(qubits=19, layers=3)
