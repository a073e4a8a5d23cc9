"""PyOpenCL's radix sort and prefix sum, checked against NumPy."""
import sys

from jobs import chosen, steady

job_name = chosen(["pyopencl_sort", "pyopencl_cumsum"])

import numpy as np
import pyopencl as cl
from pyopencl.algorithm import RadixSort
from pyopencl.array import Array, cumsum, to_device

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
is_sort = job_name == "pyopencl_sort"
host = np.random.default_rng(1).integers(0, 1 << 16, 1 << (19 if is_sort else 22), np.int32)
keys = to_device(queue, host)
sort = RadixSort(context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])


def job() -> Array:
    result = sort(keys, key_bits=16, queue=queue)[0][0] if is_sort else cumsum(keys)
    queue.finish()
    return result


seconds = steady(job)
if not np.array_equal(job().get(), np.sort(host) if is_sort else np.cumsum(host, dtype=np.int32)):
    sys.exit("the result differs from NumPy's")
print(seconds)
