"""pyclesperanto's image filters, labelling and matrix product, checked against SciPy and NumPy."""
import os
import sys
from pathlib import Path

from jobs import chosen, steady

CASES = ["cle_gaussian", "cle_median", "cle_minimum", "cle_label", "cle_matmul"]
job_name = chosen(CASES)

# Its kernel cache goes by HOME alone.
home = Path(os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))) / "clesperanto"
home.mkdir(parents=True, exist_ok=True)
os.environ.update(HOME=str(home), OPENBLAS_NUM_THREADS="1")
import numpy as np
import pyclesperanto as cle
from scipy import ndimage


def in_order(labels: np.ndarray) -> np.ndarray:
    """Names each region by its first pixel, so that two numberings of the same regions are equal."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.where(labels > 0, first[inverse].reshape(labels.shape), -1)


cle.select_backend("opencl")
cle.select_device(0)
rng = np.random.default_rng(1)
tolerance = 0.0
image: cle.Array
match job_name:
    case "cle_gaussian":
        host = rng.random((32, 256, 256), np.float32)
        operation = lambda: cle.gaussian_blur(image, sigma_x=2, sigma_y=2, sigma_z=2)
        expected, tolerance = ndimage.gaussian_filter(host, 2, mode="nearest"), 1e-4
    case "cle_median":
        host = rng.integers(0, 4096, (512, 512), np.uint16)
        operation = lambda: cle.median(image, radius_x=2, radius_y=2, radius_z=0)
        expected = ndimage.median_filter(host, 5, mode="nearest")
    case "cle_minimum":
        host = rng.integers(0, 4096, (1536, 1536), np.uint16)
        operation = lambda: cle.minimum_filter(image, radius_x=4, radius_y=4, radius_z=0)
        expected = ndimage.minimum_filter(host, 9, mode="nearest")
    case "cle_label":
        host = (ndimage.gaussian_filter(rng.standard_normal((512, 512)), 3) > 0.1).astype(np.uint8)
        operation = lambda: cle.connected_component_labeling(image)
        expected = in_order(ndimage.label(host, np.ones((3, 3)))[0])
    case "cle_matmul":
        host, other = rng.random((2, 400, 400), np.float32)
        right = cle.push(other)
        operation = lambda: cle.multiply_matrix(image, right)
        expected, tolerance = host @ other, 1e-2
    case _:
        sys.exit("no such case")

image = cle.push(host)
seconds = steady(lambda: cle.pull(operation()))
result = cle.pull(operation())
if job_name == "cle_label":
    result = in_order(result)
if not (error := np.abs(result.astype(float) - expected).max()) <= tolerance:
    sys.exit(f"the result is off by {error}")
print(seconds)
