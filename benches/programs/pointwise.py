"""pyclesperanto's operations on single pixels, several in a row, checked against NumPy."""
import os
from pathlib import Path

from jobs import chosen, require_close, steady

chosen(["cle_pointwise"])

# Its kernel cache goes by HOME alone.
home = Path(os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))) / "clesperanto"
home.mkdir(parents=True, exist_ok=True)
os.environ["HOME"] = str(home)
import numpy as np
import pyclesperanto as cle

cle.select_backend("opencl")
cle.select_device(0)
raw, dark, flat = np.random.default_rng(1).random((3, 4096, 4096), np.float32) + np.float32(0.5)
images = [cle.push(image) for image in (raw, dark, flat)]


def correct() -> cle.Array:
    """A flat-field correction, with a contrast curve."""
    image = cle.divide_images(cle.subtract_images(images[0], images[1]), images[2])
    image = cle.minimum_image_and_scalar(cle.maximum_image_and_scalar(image, scalar=0), scalar=1)
    image = cle.multiply_image_and_scalar(cle.square_root(image), scalar=255)
    image.get(origin=(0, 0, 0), region=(1, 1, 1))
    return image


seconds = steady(correct)
require_close(cle.pull(correct()), 255 * np.sqrt(((raw - dark) / flat).clip(0, 1)), 1e-5)
print(seconds)
