"""Runs a part of a real project's own tests. Prints their names, or given one, the seconds that it took."""
import os
import subprocess
import sys
import time
from pathlib import Path

# scripts/bench unpacks the source packages here, since their wheels have no tests.
SOURCES = Path(sys.prefix) / "sources"
SUITES: dict[str, list[str | Path]] = {
    "loopy": [SOURCES / "loopy/test/test_apps.py"],
    "pyopencl": [SOURCES / "pyopencl/test/test_clmath.py", SOURCES / "pyopencl/test/test_clrandom.py"],
    "silx": ["--pyargs", *(f"silx.opencl.test.test_{it}" for it in ("doubleword", "kahan", "linalg", "sparse", "stats"))],
    "pyfai": ["--pyargs", *(f"pyFAI.opencl.test.test_{it}" for it in ("addition", "collective", "ocl_sort", "preproc"))],
    # Its scans fail on PoCL.
    "reikna": [SOURCES / "reikna/test/test_algorithms", "-m", "not perf", "-k", "not scan", "--confcutdir", SOURCES],
}
if len(sys.argv) < 2:
    print(*SUITES, sep="\n")
    sys.exit()

cache = os.environ["XDG_CACHE_HOME"]
settings = {"PYOPENCL_CTX": "0:0", "PYOPENCL_TEST": "0:0", "OPENBLAS_NUM_THREADS": "1", "HOME": cache}
command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *SUITES[sys.argv[1]]]
start = time.perf_counter()
done = subprocess.run(command, env={**os.environ, **settings}, cwd=cache, capture_output=True, text=True, check=False)
if done.returncode:
    sys.exit(done.stdout)
print(time.perf_counter() - start)
