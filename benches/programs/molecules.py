"""OpenMM's OpenCL platform on a box of water, as seconds per ten steps, with forces checked against its Reference platform."""
import os
import sys

from jobs import ON_CPU, chosen, steady

CASES = ["openmm_pme", "openmm_cutoff"]
job_name = chosen(CASES, CASES)

# OpenMM warns on standard output about a driver that it does not know.
answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
import numpy as np
import openmm
from openmm import app, unit


def energy_and_forces(context: openmm.Context) -> tuple[float, np.ndarray]:
    state = context.getState(energy=True, forces=True)
    return state.getPotentialEnergy()._value, state.getForces(asNumpy=True)._value


method = {"openmm_pme": app.PME, "openmm_cutoff": app.CutoffPeriodic}[job_name]
field = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(field, boxSize=openmm.Vec3(3, 3, 3) * unit.nanometer)
system = field.createSystem(box.topology, nonbondedMethod=method, nonbondedCutoff=0.9 * unit.nanometer)
integrator = openmm.LangevinMiddleIntegrator(300 * unit.kelvin, 1 / unit.picosecond, 0.002 * unit.picosecond)
integrator.setRandomNumberSeed(1)
platform, device = ("CPU", {}) if ON_CPU else ("OpenCL", {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"})
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform), device)
context.setPositions(box.positions)
context.setVelocitiesToTemperature(300 * unit.kelvin, 1)


def job() -> None:
    integrator.step(10)
    context.getState(positions=True)


seconds = steady(job)
state = context.getState(positions=True, energy=True)
reference = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
reference.setPositions(state.getPositions())
(energy, forces), (true_energy, true_forces) = energy_and_forces(context), energy_and_forces(reference)
if not abs(energy / true_energy - 1) < 1e-4 or not np.linalg.norm(forces - true_forces) < 2e-3 * np.linalg.norm(true_forces):
    sys.exit(f"the energy ({energy} for {true_energy}) or the forces differ from the Reference platform's")
# A rigid molecule has six degrees of freedom. The box warms a little as its edges settle.
kelvin = (state.getKineticEnergy() / (3 * box.topology.getNumResidues() * unit.MOLAR_GAS_CONSTANT_R)).value_in_unit(unit.kelvin)
if not 250 < kelvin < 500:
    sys.exit(f"the water is at {kelvin:.0f} K")
print(seconds, file=answer, flush=True)
