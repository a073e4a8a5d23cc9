"""What the programs here share. Each prints its jobs' names, or given one, checks that job and prints its seconds."""
import statistics
import sys
import timeit
from collections.abc import Callable, Iterable


def chosen(names: Iterable[str]) -> str:
    if len(sys.argv) < 2:
        print(*names, sep="\n")
        sys.exit()
    return sys.argv[1]


def steady(job: Callable[[], object]) -> float:
    """The median seconds of a job, after the first one and a second of warming up."""
    job()
    for least in (1, 3):
        times: list[float] = []
        while len(times) < least or sum(times) < 1:
            times.append(timeit.timeit(job, number=1))
    return statistics.median(times)
