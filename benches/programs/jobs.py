"""What the programs here share. Each prints its jobs' names, or given one, checks that job and prints its seconds."""
import os
import statistics
import sys
import timeit
from collections.abc import Callable, Iterable

# `JOB@cpu` is the same job in the program's own code for CPUs, or in the library that a user would pick instead.
WANTED, _, ON_CPU = "".join(sys.argv[1:]).partition("@")
if ON_CPU:
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # These would force slower routines.
        os.environ.pop(name, None)
else:  # Idle threads of these libraries would spin beside the driver's.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="passive")


def chosen(names: Iterable[str], with_cpu_form: Iterable[str] = ()) -> str:
    if not WANTED:
        print(*names, *(f"{name}@cpu" for name in with_cpu_form), sep="\n")
        sys.exit()
    return WANTED


def steady(job: Callable[[], object]) -> float:
    """The median seconds of a job, after the first one and a second of warming up."""
    job()
    for least in (1, 3):
        times: list[float] = []
        while len(times) < least or sum(times) < 1:
            times.append(timeit.timeit(job, number=1))
    return statistics.median(times)


def finish_if_on_cpu(job: Callable[[], object]) -> None:
    if ON_CPU:
        print(steady(job))
        sys.exit()


def require_close(ours: object, expected: object, tolerance: float) -> None:
    from numpy import asarray
    from numpy.linalg import norm

    error = norm((asarray(ours) - asarray(expected)).ravel()) / norm(asarray(expected).ravel())
    if not error <= tolerance:
        sys.exit(f"the result is off by {error:.2g} of its norm")
