"""CLBlast's BLAS routines through its C interface, on buffers that stay on the device, checked against NumPy."""
import ctypes
import sys
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_void_p
from typing import Any

from jobs import chosen, finish_if_on_cpu, steady

CASES = ["clblast_sgemm", "clblast_dgemm", "clblast_sgemv", "clblast_sdot", "clblast_saxpy", "clblast_transpose"]
job_name = chosen(CASES, CASES[:-1])

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device
from scipy.linalg.blas import saxpy

ROW_MAJOR, PLAIN, TRANSPOSED = c_int(101), c_int(111), c_int(112)
clblast = ctypes.CDLL("libclblast.so.1")
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
rng = np.random.default_rng(1)


def random(*shape: int, dtype: type = np.float32) -> tuple[np.ndarray, Array]:
    host = rng.random(shape, dtype) - dtype(0.25)
    return host, to_device(queue, host)


def call(routine: str, *arguments: object) -> None:
    """Plain integers go as size_t, and an array as its buffer and an offset of zero."""
    converted: list[object] = []
    for argument in arguments:
        if isinstance(argument, Array):
            converted += [c_void_p(argument.data.int_ptr), c_size_t(0)]
        else:
            converted.append(c_size_t(argument) if isinstance(argument, int) else argument)
    if status := getattr(clblast, f"CLBlast{routine}")(*converted, byref(c_void_p(queue.int_ptr)), None):
        sys.exit(f"{routine} returned {status}")
    queue.finish()


tolerance = 1e-4
arguments: tuple[Any, ...]
match job_name.removeprefix("clblast_"):
    case "sgemm" | "dgemm" as name:
        n, dtype, real, tolerance = (1024, np.float32, c_float, 1e-4) if name == "sgemm" else (768, np.float64, c_double, 1e-12)
        (a, A), (b, B), (_, out) = (random(n, n, dtype=dtype) for _ in range(3))
        arguments = (name.title(), ROW_MAJOR, PLAIN, PLAIN, n, n, n, real(1), A, n, B, n, real(0), out, n)
        expected = a @ b
        finish_if_on_cpu(lambda: np.matmul(a, b, out=expected))
    case "sgemv":
        n = 4096
        (a, A), (x, X), (_, out) = random(n, n), random(n), random(n)
        arguments = ("Sgemv", ROW_MAJOR, PLAIN, n, n, c_float(1), A, n, X, 1, c_float(0), out, 1)
        expected = a @ x
        finish_if_on_cpu(lambda: a @ x)
    case "sdot":
        n = 1 << 23
        (x, X), (y, Y), (_, out) = random(n), random(n), random(1)
        arguments = ("Sdot", n, out, X, 1, Y, 1)
        expected = x.astype(float) @ y.astype(float)
        finish_if_on_cpu(lambda: x @ y)
    case "saxpy":
        n = 1 << 23
        (x, X), (y, out) = random(n), random(n)
        arguments = ("Saxpy", n, c_float(0.5), X, 1, out, 1)
        expected = y + 0.5 * x
        finish_if_on_cpu(lambda: saxpy(x, y, a=0.5))
    case "transpose":
        m, n = 2000, 3000
        (a, A), (_, out) = random(m, n), random(n, m)
        arguments = ("Somatcopy", ROW_MAJOR, TRANSPOSED, m, n, c_float(1), A, n, out, m)
        expected, tolerance = a.T, 0
    case _:
        sys.exit("no such case")

before = out.get()
seconds = steady(lambda: call(*arguments))
out.set(before)
call(*arguments)
if not np.abs(out.get() - expected).max() <= tolerance * np.abs(expected).max():
    sys.exit("the result differs from NumPy's")
print(seconds)
