"""silx's projection and filtered back-projection of a disc, checked against the disc itself."""
import sys

from jobs import chosen, steady

job_name = chosen(["silx_project", "silx_backproject"])

answer, sys.stdout = sys.stdout, sys.stderr  # silx prints advice.
import numpy as np
from silx.opencl.backprojection import Backprojection
from silx.opencl.projection import Projection

SIDE, ANGLES, RADIUS = 256, 250, 80
offsets = np.arange(SIDE) - (SIDE - 1) / 2
disc = (np.hypot(offsets[:, None], offsets) < RADIUS).astype(np.float32)
chords = np.tile(2 * np.sqrt(np.maximum(RADIUS**2 - offsets**2, 0)), (ANGLES, 1)).astype(np.float32)
if job_name == "silx_project":
    operation = Projection(disc.shape, ANGLES, platformid=0, deviceid=0).projection
    given, expected = disc, chords
else:
    operation = Backprojection(chords.shape, platformid=0, deviceid=0).filtered_backprojection
    given, expected = chords, disc

seconds = steady(lambda: operation(given))
# The disc's edge is cut into pixels, so the two agree only roughly.
if not (error := np.abs(operation(given) - expected).mean() / expected.max()) < 0.03:
    sys.exit(f"the result is off by {error:.1%} on average")
print(seconds, file=answer)
