"""Reikna's computations, on arrays that stay on the device, checked against NumPy and SciPy."""
from jobs import chosen, require_close, steady

name = chosen(["reikna_fft", "reikna_matmul", "reikna_normal"])

import numpy as np
import pyopencl as cl
import scipy.fft
from reikna.cbrng import CBRNG
from reikna.cluda import ocl_api
from reikna.core import Type
from reikna.fft import FFT
from reikna.linalg import MatrixMul

thread = ocl_api().Thread(cl.get_platforms()[0].get_devices()[0])
rng = np.random.default_rng(1)
match name.removeprefix("reikna_"):
    case "fft":
        data = rng.random((4, 1024, 2048), np.float32).view(np.complex64)
        computation, inputs, expected = FFT(data, axes=(1, 2)), [data], scipy.fft.fft2(data)
    case "matmul":
        a, b = rng.random((2, 1024, 1024), np.float32)
        computation, inputs, expected = MatrixMul(a, b), [a, b], a @ b
    case _:
        expected = np.empty((256, 1 << 16), np.float32)
        computation = CBRNG.normal_bm(Type.from_value(expected), 1, seed=1)
        inputs = [computation.create_counters()]
out = thread.empty_like(expected)
arguments = [out, *map(thread.to_device, inputs)]
if name == "reikna_normal":
    arguments.reverse()
compiled = computation.compile(thread)


def compute() -> None:
    compiled(*arguments)
    thread.synchronize()


seconds = steady(compute)
if name == "reikna_normal":
    require_close([(out.get().astype(float) ** power).mean() for power in (1, 2, 3, 4)], [0, 1, 0, 3], 0.01)
else:
    require_close(out.get(), expected, 1e-5)
print(seconds)
