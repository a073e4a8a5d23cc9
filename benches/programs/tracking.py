"""Xtrack's tracking of protons round a ring of magnets, checked against moments from its CPU context."""
import contextlib
import sys
import warnings

from jobs import chosen, require_close, steady

name = chosen(["xtrack_plain", "xtrack_table_first"])
DEVIATIONS = (3.999332638e-3, 1.444085842e-4)

warnings.simplefilter("ignore")
import numpy as np
import xobjects as xo
import xtrack as xt


def half_cell(sign: int) -> list[xt.BeamElement]:
    lens, bend = xt.Multipole(knl=[0, 0.2 * sign, 0.1]), xt.Multipole(knl=[np.pi / 16], hxl=np.pi / 16, length=2)
    return [lens, xt.Drift(length=2.5), bend, xt.Drift(length=2.5)]


def track() -> np.ndarray:
    particles = beam.copy()
    line.track(particles, num_turns=2)
    return np.array([context.nparray_from_context_array(axis).std() for axis in (particles.x, particles.y)])


with contextlib.redirect_stdout(sys.stderr):
    context = xo.ContextPyopencl("0.0")
    line = xt.Line([element for sign in (1, -1) * 16 for element in half_cell(sign)])
    buffer = context.new_buffer(1 << 20)
    if name == "xtrack_table_first":  # Otherwise the kernel gets the table as a sub-buffer, and reaches back from it to the elements.
        hole = buffer.allocate(1 << 16)
        for element in line.elements:
            element.move(_buffer=buffer)
        buffer.free(hole, 1 << 16)
    line.build_tracker(_buffer=buffer)
    x, y, delta = np.random.default_rng(1).normal(0, 1e-3, (3, 2048))
    beam = xt.Particles(_context=context, p0c=7e9, x=x, y=y, delta=delta)
    seconds = steady(track)
    require_close(track(), DEVIATIONS, 1e-8)
print(seconds)
