"""Bempp's dense assembly of boundary operators on a sphere, checked against norms from its Numba assembler."""
import contextlib
import sys
import warnings

from jobs import chosen, require_close, steady

# The refinements of the sphere, the precision, and the matrix's norm.
CASES = {
    "bempp_laplace": (4, "double", 0.011050512),
    "bempp_helmholtz": (4, "single", 0.019665188),
    "bempp_maxwell": (3, "double", 1.321390418),
}
name = chosen(CASES)
level, precision, expected = CASES[name]

warnings.simplefilter("ignore")
import numpy as np

with contextlib.redirect_stdout(sys.stderr):
    import bempp_cl.api as bempp
from bempp_cl.api.operators.boundary import helmholtz, laplace, maxwell

grid = bempp.shapes.regular_sphere(level)
match name.removeprefix("bempp_"):
    case "laplace":
        operator, arguments = laplace.single_layer, [bempp.function_space(grid, "DP", 0)] * 3
    case "helmholtz":
        operator, arguments = helmholtz.double_layer, [bempp.function_space(grid, "P", 1)] * 3 + [2.5]
    case _:
        operator, arguments = maxwell.electric_field, [*(bempp.function_space(grid, kind, 0) for kind in ("RWG", "RWG", "SNC")), 2.5]


def assemble() -> np.ndarray:
    return operator(*arguments, precision=precision, device_interface="opencl").weak_form().to_dense()


seconds = steady(assemble)
require_close(np.linalg.norm(assemble().astype(complex)), expected, 1e-4)
print(seconds)
