#!/usr/bin/env python3
"""Runs the kernels of tests/checks that have no image under Oclgrind, and counts those that it reports. Needs Debian's oclgrind."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "tests/checks"
QUALIFIERS = {"unwritten": "noinit", "read-only": "ro fill=0", "write-only": "wo fill=0"}
CONTENTS = {"0*1024": "fill=0", "0..1024": "range=0:1:1023"}
# What Oclgrind's reports say, by the folder of the mistake.
REPORTS = {
    "races": "data race|without waiting|invalid event",
    "uninit": "uninitialized",
    "memory": "Invalid (read|write)|not aligned|unaligned|exceeds static array|by zero",
}
SECONDS = 20


def field(source: str, name: str, default: str) -> str:
    found = re.search(f"^//! {name} (.*)", source, re.MULTILINE)
    return found[1] if found else default


def argument(kind: str, rest: str) -> str:
    """A line of the kernel's test, as Oclgrind's launch file says it."""
    words = rest.split()
    if kind == "buffer":
        return f"<size=4096 int {QUALIFIERS.get(words[0]) or CONTENTS[words[1]]}>"
    return f"<size={rest}>" if kind == "scratch" else f"<size=4 int> {words[1]}"


def simulate(path: Path, options: str, wanted: str) -> str:
    """Gives "reported", "silent" or "cannot run"."""
    source = path.read_text()
    whole = field(source, "global", "1")
    sizes = [" ".join([*size.split(), "1", "1"][:3]) for size in (whole, field(source, "local", whole))]
    arguments = [argument(*line) for line in re.findall("^//! (buffer|scratch|value) (.*)", source, re.MULTILINE)]
    options = f"{field(source, 'options', '')} {options}".strip()
    with tempfile.NamedTemporaryFile("w", suffix=".sim") as launch:
        print(path, "k", *sizes, *arguments, sep="\n", file=launch, flush=True)
        command = ["oclgrind-kernel", "--data-races", "--uninitialized", "--build-options", options, launch.name]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return "cannot run"
    if re.search(wanted, done.stderr, re.IGNORECASE):
        return "reported"
    return "cannot run" if done.returncode or "FATAL ERROR" in done.stderr else "silent"


def main() -> None:
    """The arguments are further build options, such as -cl-opt-disable."""
    options, anything = " ".join(sys.argv[1:]), "|".join(REPORTS.values())
    tallies: dict[str, Counter[str]] = {name: Counter() for name in [*REPORTS, "right"]}
    for path in sorted(KERNELS.glob("*/*.cl")):
        if field(path.read_text(), "image", ""):
            continue
        folder = path.parent.name
        runs = {"right": (f"{options} -DFIXED", anything)}
        if folder in REPORTS:
            runs[folder] = (options, REPORTS[folder])
        for kind, run in runs.items():
            result = simulate(path, *run)
            tallies[kind][result] += 1
            if result != ("silent" if kind == "right" else "reported"):
                print(f"{folder}/{path.stem}, {'right' if kind == 'right' else 'faulty'}: {result}")
    for kind, tally in tallies.items():
        print(f"{kind}: {tally.total()} kernels, {dict(tally)}")


if __name__ == "__main__":
    main()
