"""Gputools' filters for volumes from microscopes, checked against SciPy's."""
import contextlib
import os
import sys
import warnings
from collections.abc import Callable

from jobs import chosen, require_close, steady

name = chosen(["gputools_convolve", "gputools_maximum"])

warnings.simplefilter("ignore")
os.environ |= {"gputools_id_platform": "0", "gputools_id_device": "0", "gputools_use_gpu": "0"}
import numpy as np
from scipy import ndimage

with contextlib.redirect_stdout(sys.stderr):
    import gputools

rng = np.random.default_rng(1)
volume, weights = rng.random((48, 128, 128), np.float32), rng.random((5, 5, 5), np.float32)
operations: dict[str, list[Callable[[], np.ndarray]]] = {
    "gputools_convolve": [lambda: gputools.convolve(volume, weights), lambda: ndimage.convolve(volume, weights)],
    "gputools_maximum": [lambda: gputools.max_filter(volume, 9), lambda: ndimage.maximum_filter(volume, 9)],
}
job, reference = operations[name]
seconds = steady(job)
inside = (slice(5, -5),) * 3
require_close(job()[inside], reference()[inside], 1e-5)
print(seconds)
