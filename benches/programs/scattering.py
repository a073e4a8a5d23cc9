"""sasmodels' small-angle scattering of cylinders of varied radius, checked against the same model compiled as C."""
import os
import sys

from jobs import chosen, steady

job_name = chosen(["sasmodels_cylinder"])

cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
os.environ.update(SAS_OPENCL="0:0", SAS_DLL_PATH=f"{cache}/sasmodels", OPENBLAS_NUM_THREADS="1")
import numpy as np
from sasmodels.core import load_model
from sasmodels.direct_model import call_kernel

q = [np.logspace(-3, -0.5, 1024)]
parameters = {"radius": 30, "length": 200, "radius_pd": 0.1, "radius_pd_n": 15}
model = load_model("cylinder", dtype="single", platform="ocl")
if type(model).__name__ != "GpuModel":
    sys.exit("sasmodels does not use OpenCL")
kernel = model.make_kernel(q)
seconds = steady(lambda: call_kernel(kernel, parameters))
expected = call_kernel(load_model("cylinder", dtype="double", platform="dll").make_kernel(q), parameters)
if not np.allclose(call_kernel(kernel, parameters), expected, rtol=1e-3):
    sys.exit("the result differs from that of the C model")
print(seconds)
