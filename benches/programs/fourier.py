"""VkFFT's transforms through pyvkfft, on arrays that stay on the device, checked against SciPy's."""
from jobs import chosen, require_close, steady

# The shape, the number of transformed axes, and the type.
CASES = {
    "vkfft_2d": ((4, 1024, 1024), 2, "complex64"),
    "vkfft_3d_double": ((120, 120, 120), 3, "complex128"),
    "vkfft_prime": ((2048, 1009), 1, "complex64"),
}
shape, rank, dtype = CASES[chosen(CASES)]

import numpy as np
import pyopencl as cl
import scipy.fft
from pyopencl.array import empty_like, to_device
from pyvkfft.opencl import VkFFTApp

data = np.random.default_rng(1).normal(size=(*shape, 2)).view(complex).reshape(shape).astype(dtype)


def reference() -> np.ndarray:
    return scipy.fft.fftn(data, axes=range(-rank, 0), workers=2)


def transform() -> None:
    plan.fft(source, target)
    queue.finish()


context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
source = to_device(queue, data)
target = empty_like(source)
plan = VkFFTApp(shape, data.dtype, queue, ndim=rank, inplace=False, norm=0)
seconds = steady(transform)
require_close(target.get(), reference(), 100 * np.finfo(dtype).eps)
print(seconds)
