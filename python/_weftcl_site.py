"""Keeps `import pyopencl` failing where PyOpenCL is absent. `weftcl.pth` imports this when Python starts.

The wheel's vendor file must be in `pyopencl/.libs`, and Python would take that folder for a namespace package.

pytest would warn that this was imported before its plugins, but for the word PYTEST_DONT_REWRITE.
"""

import os
import sys
from importlib import machinery
from types import ModuleType

FOLDER = os.path.dirname(__file__)


class Finder(machinery.FileFinder):
    """Python's usual finder for a folder, but for that one package."""

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        return None if fullname == "pyopencl" and spec and not spec.loader else spec


def finder_for(path: str) -> Finder:
    if path != FOLDER:
        raise ImportError("another hook's folder", path=path)
    return Finder(
        path,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


if not os.path.exists(os.path.join(FOLDER, "pyopencl", "__init__.py")):
    sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.pop(FOLDER, None)
