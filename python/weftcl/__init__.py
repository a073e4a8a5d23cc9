"""Holds the WeftCL driver and its command. PyOpenCL finds the driver without importing this."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    """Becomes the `weftcl` command, which looks for the driver beside itself."""
    command = Path(__file__).parent / "bin" / "weftcl"
    os.execv(command, [str(command), *sys.argv[1:]])
