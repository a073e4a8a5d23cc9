"""Expressions over PyOpenCL's arrays, one launch for each operator, checked against NumPy. The CPU forms are numexpr's."""
from jobs import chosen, finish_if_on_cpu, require_close, steady

CASES = {
    "arrays_polynomial": "((a * b + a) * a + b) * b - 3 * a",
    "arrays_distance": "sqrt((a - b) * (a - b) + (a + b) * (a + b)) / (1 + a)",
}
formula = CASES[chosen(CASES, CASES)]

import numexpr
import numpy as np
import pyopencl as cl
from pyopencl import array, clmath

inputs = dict(zip("ab", np.random.default_rng(1).random((2, 1 << 23), np.float32)))
out = np.empty_like(inputs["a"])
finish_if_on_cpu(lambda: numexpr.evaluate(formula, inputs, out=out, casting="same_kind"))
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
on_device = {name: array.to_device(queue, values) for name, values in inputs.items()} | {"sqrt": clmath.sqrt}
seconds = steady(lambda: eval(formula, on_device).finish())
require_close(eval(formula, on_device).get(), eval(formula, inputs | {"sqrt": np.sqrt}), 1e-6)
print(seconds)
