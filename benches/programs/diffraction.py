"""pyFAI's azimuthal integration of a one-megapixel frame by its OpenCL methods, checked against its Cython ones."""
import sys
from typing import Any

from jobs import chosen, finish_if_on_cpu, steady

# The pixel splitting, the algorithm, the integrator's method and its further arguments.
CASES = {
    "pyfai_csr": ("bbox", "csr", "integrate1d", (1000,)),
    "pyfai_csr_2d": ("bbox", "csr", "integrate2d", (500, 180)),
    "pyfai_histogram": ("no", "histogram", "integrate1d", (1000,)),
    "pyfai_sigma_clip": ("no", "csr", "sigma_clip", (1000,)),
}
job_name = chosen(CASES, CASES)

import numpy as np
import pyFAI

split, algorithm, name, bins = CASES[job_name]
integrator = pyFAI.load({"detector": "Pilatus1M", "dist": 0.15, "poni1": 0.08, "poni2": 0.09, "wavelength": 1e-10})
q = integrator.array_from_unit(unit="q_nm^-1")
frame = np.random.default_rng(1).poisson(200 + 1000 * np.sin(q) ** 8).astype(np.int32)
frame[::37, ::41] += 5000  # Spots, for sigma_clip to remove.


def integrate(*implementation: object) -> Any:
    return getattr(integrator, name)(frame, *bins, error_model="poisson", method=(split, algorithm, *implementation))


finish_if_on_cpu(lambda: integrate("cython"))
seconds = steady(lambda: integrate("opencl", (0, 0)))
result, expected = integrate("opencl", (0, 0)), integrate("cython")
if "opencl" not in result.compute_engine.lower() or "opencl" in expected.compute_engine.lower():
    sys.exit(f"pyFAI compared {result.compute_engine} with {expected.compute_engine}")
for ours, theirs in ((result.intensity, expected.intensity), (result.sigma, expected.sigma)):
    # Single precision may move a pixel at a bin's edge, which shows in the few bins that have few pixels.
    if (share := 1 - np.isclose(ours, theirs, rtol=1e-3).mean()) > 0.01:
        sys.exit(f"{share:.1%} of the bins differ from the Cython method's")
print(seconds)
