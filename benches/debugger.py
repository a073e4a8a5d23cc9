#!/usr/bin/env python3
"""Times a breakpoint that picks the last of a million work-items, and a step back there: debugger.py WEFTCL [KERNEL]...

Oclgrind's breakpoints have no conditions, so it gets the condition as a line of the kernel.
"""
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
# The line to stop at, the condition, and the arguments of the host.
CASES = {
    "saxpy": (6, "get_global_id(0) == 1048575", "1048576 256 floats:1048576 floats:1048576 floats:1048576 int:0 int:1048576"),
    "mandelbrot": (14, "get_global_id(0) == 1023 && get_global_id(1) == 1023", "1024,1024 16,16 ints:1048576 int:256"),
}
PATIENCE = 120


def ours(weftcl: str, program: list[str], script: Path, line: int, condition: str) -> str:
    script.write_text(f"break run:{line} if {condition}\nrun\nreverse-next\nquit\n")
    with subprocess.Popen([weftcl, "debug", "-x", script, "--", *program], stdout=subprocess.PIPE, text=True) as debugger:
        times = [time.perf_counter() for text in debugger.stdout or [] if text.startswith("(weftcl) ")]
    if debugger.returncode:
        sys.exit("the debugger did not stop")
    return f"reached in {times[2] - times[1]:.3f} s, a step back in {times[3] - times[2]:.3f} s"


def oclgrind(program: list[str], line: int) -> str:
    start = time.perf_counter()
    try:
        commands = f"break {line}\ncontinue\nquit\n"
        command = ["oclgrind", "-i", *program]
        done = subprocess.run(command, input=commands, capture_output=True, text=True, timeout=PATIENCE, check=False)
    except subprocess.TimeoutExpired:
        return f"not reached in {PATIENCE} s"
    return f"reached in {time.perf_counter() - start:.3f} s" if "Breakpoint 1 hit" in done.stdout else "failed"


with tempfile.TemporaryDirectory() as folder:
    host, script, marked = (Path(folder, name) for name in ("host", "script", "marked.cl"))
    subprocess.run(["cc", "-O2", ROOT / "tests/debugger/host.c", "-lOpenCL", "-o", host], check=True)
    for name in sys.argv[2:] or CASES:
        line, condition, arguments = CASES[name]
        source = ROOT / f"benches/kernels/tuned/{name}.cl"
        program = [str(host), str(source), "run", *arguments.split()]
        print(f"{name}: {ours(sys.argv[1], program, script, line, condition)}", flush=True)
        by_variable = "i == 1048575" if name == "saxpy" else "x == 1023 && y == 1023"
        print(f"  with a condition on variables: {ours(sys.argv[1], program, script, line, by_variable)}", flush=True)
        if shutil.which("oclgrind"):
            lines = source.read_text().splitlines()
            lines[line - 1 : line - 1] = [f"if ({condition})", 'printf("here");']
            marked.write_text("\n".join(lines))
            print(f"  Oclgrind: {oclgrind([str(host), str(marked), *program[2:]], line + 1)}", flush=True)
