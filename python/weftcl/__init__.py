"""Holds the WeftCL driver and its command. PyOpenCL finds the driver without importing this."""

import os
import sys
from pathlib import Path
from typing import NoReturn

COMMAND = Path(__file__).parent / "bin" / "weftcl"


def main() -> NoReturn:
    """Becomes the `weftcl` command, which looks for the driver beside itself."""
    os.execv(COMMAND, [str(COMMAND), *sys.argv[1:]])
