#!/usr/bin/env python3
"""Times a driver beside PoCL and Intel's CPU runtime, in turns, and checks that results agree.

Suites: programs (real programs, on their second run), kernels (steady launch time), cold and warm
(time to the first result, with an empty and a filled kernel cache), runtime (cost of commands),
chains (commands that follow each other over large arrays), arguments (launches that are hard to
analyse), children (device-side enqueue and pipes, beside Intel's runtime alone),
tests (real test suites with an empty cache, beside PoCL alone).
A ratio is the driver's time over the faster peer's, so below 1 is ahead. A case fails if any of
the three does, except that programs and arguments need only one peer, since each peer fails some.
The environment passes through to the driver.
"""
import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIMIT = 300
Command = list[str | Path]
Drivers = dict[str, dict[str, str]]


def environments(peers: Path, library: str | None, scratch: Path) -> Drivers:
    drivers = {}
    for name in ("pocl", "intel"):
        prefix = peers / name
        if not prefix.is_dir():
            sys.exit(f"{name} is not installed: run scripts/bench")
        drivers[name] = {
            "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
            "LD_LIBRARY_PATH": str(prefix / "lib"),
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
        }
    if library:
        vendors = scratch / "vendors"
        vendors.mkdir()
        (vendors / "driver.icd").write_text(f"{Path(library).resolve()}\n")
        drivers["driver"] = {"OCL_ICD_VENDORS": str(vendors)}
    return drivers


def run(command: Command, settings: dict[str, str], cache: Path) -> list[str] | str:
    """The words that the command printed, or why it failed."""
    cache.mkdir(exist_ok=True)
    env = {**os.environ, **settings, "XDG_CACHE_HOME": str(cache)}
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=LIMIT, check=False)
    except subprocess.TimeoutExpired:
        return f"no answer in {LIMIT} s"
    if done.returncode:
        return f"exit {done.returncode}: {done.stderr.strip()[-200:]}"
    return done.stdout.split()


def agree(ours: list[str], theirs: list[str]) -> bool:
    """Compares the checksums that kernel.c prints after the time. The other programs check their own results."""
    if len(theirs) == 1:
        return True
    norm = math.sqrt(float(theirs[3]))
    return (
        ours[1] == theirs[1]
        and abs(float(ours[2]) - float(theirs[2])) <= 1e-4 * norm
        and abs(math.sqrt(float(ours[3])) - norm) <= 1e-4 * norm
    )


def measure(command: Command, drivers: Drivers, suite: str, rounds: int, scratch: Path) -> dict[str, float | str]:
    results: dict[str, list[list[str] | str]] = {name: [] for name in drivers}
    for turn in range(rounds):
        for name, settings in drivers.items():
            if any(isinstance(earlier, str) for earlier in results[name]):
                continue  # One failure decides, and a hang would cost its limit in each round.
            own = [*command[:-1], f"{command[-1]}@cpu"] if name == "cpu" else command
            cache = Path(tempfile.mkdtemp(dir=scratch)) if suite in ("cold", "tests") else scratch / name
            if suite in ("warm", "programs") and turn == 0:
                run(own, settings, cache)
            results[name].append(run(own, settings, cache))
    references = [r for name in drivers if name != "driver" for r in results[name] if isinstance(r, list)]
    times: dict[str, float | str] = {}
    for name, runs in results.items():
        if failures := [r for r in runs if isinstance(r, str)]:
            times[name] = failures[0]
        elif not references or not all(agree(list(r), references[0]) for r in runs):
            times[name] = "its result differs from the peers'"
        else:
            times[name] = statistics.median(float(r[0]) for r in runs)
    return times


def shown(seconds: float | str) -> str:
    if isinstance(seconds, str):
        return "failed"
    unit, scale = ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6) if seconds >= 1e-7 else ("ns", 1e9)
    return f"{seconds * scale:.2f} {unit}"


def listed(command: Command) -> dict[str, Command]:
    """The cases of a program that prints their names when it is given none."""
    return {name: [*command, name] for name in subprocess.check_output(command, text=True).split()}


def build(name: str, scratch: Path) -> Path:
    subprocess.run(["cc", "-O2", "-o", scratch / name, HERE / f"{name}.c", "-lOpenCL"], check=True)
    return scratch / name


def cases(suite: str, kernels: Path, peers: Path, scratch: Path) -> dict[str, Command]:
    python = peers / "programs/bin/python"
    if suite == "programs":
        scripts = sorted(script for script in (HERE / "programs").glob("*.py") if script.stem != "jobs")
        programs: list[Command] = [[python, "-B", script] for script in scripts]
        programs.append([peers / "solvers"])
        return {name: command for program in programs for name, command in listed(program).items()}
    if suite == "tests":
        return listed([python, "-B", HERE / "suites.py"])
    if suite in ("runtime", "chains", "arguments", "children"):
        return listed([build(suite, scratch)])
    program = build("kernel", scratch)
    mode = [] if suite == "kernels" else ["first"]
    return {file.stem: [program, file, *mode] for file in sorted(kernels.glob("*.cl"))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=["programs", "kernels", "cold", "warm", "runtime", "chains", "arguments", "children", "tests"])
    parser.add_argument("--peers", type=Path, required=True, help="holds the environments pocl, intel and programs")
    parser.add_argument("--library", help="the driver's shared library; without it, the peers alone")
    parser.add_argument("--only", help="names of cases, separated by commas")
    parser.add_argument("--against", choices=["peers", "cpu"], default="peers", help="cpu: the programs' own code for CPUs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kernels", type=Path, default=HERE / "kernels/tuned", help="a folder of .cl files")
    parser.add_argument("--mean", type=float, default=math.inf, help="fail if the geometric mean is above this")
    parser.add_argument("--worst", type=float, default=math.inf, help="fail if any ratio is above this")
    args = parser.parse_args()

    ratios: list[float] = []
    failed = 0
    least_peers = 1 if args.suite in ("programs", "arguments", "tests", "children") else 2
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        drivers = environments(args.peers, args.library, scratch)
        if args.suite == "tests":
            del drivers["intel"]
        if args.suite == "children":
            del drivers["pocl"]
        if args.against == "cpu":
            drivers = {"cpu": {}, "driver": drivers["driver"]}
        print(f"{args.suite:20}" + "".join(f"{name:>12}" for name in drivers) + f"{'ratio':>8}" * bool(args.library))
        all_cases = cases(args.suite, args.kernels, args.peers, scratch)
        for case, command in all_cases.items():
            if case.endswith("@cpu") or args.against == "cpu" and f"{case}@cpu" not in all_cases:
                continue
            if args.only and case not in args.only.split(","):
                continue
            times = measure(command, drivers, args.suite, args.rounds, scratch)
            line = f"{case:20}" + "".join(f"{shown(t):>12}" for t in times.values())
            peers = [time for name, time in times.items() if name != "driver" and isinstance(time, float)]
            if isinstance(own := times.get("driver"), float) and len(peers) >= least_peers:
                ratios.append(own / min(peers))
                line += f"{ratios[-1]:8.2f}"
            else:
                failed += 1
            print(line + "".join(f"  [{n}: {t}]" for n, t in times.items() if isinstance(t, str)), flush=True)
    if not args.library:
        return 0
    mean = statistics.geometric_mean(ratios) if ratios else math.inf
    worst = max(ratios, default=math.inf)
    print(f"{args.suite}: geometric mean {mean:.2f}, worst {worst:.2f}, {failed} failed")
    return int(failed > 0 or not ratios or mean > args.mean or worst > args.worst)


if __name__ == "__main__":
    sys.exit(main())
