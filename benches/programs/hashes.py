"""hashcat searching a mask for a made-up hash, as seconds per fixed number of guesses; it tests its kernels on a known hash first."""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jobs import chosen

# The hash mode, the hash, and the number of guesses.
CASES = {
    "hashcat_md5": (0, "0123456789abcdef" * 2, 10**8),
    "hashcat_sha512": (1700, "0123456789abcdef" * 8, 10**7),
    "hashcat_bcrypt": (3200, "$2a$05$" + "e" * 53, 100),
}
job_name = chosen(CASES)

OUT_OF_TIME = 4
mode, target, guesses = CASES[job_name]
# Not --benchmark, which times the first few launches and no steady rate. Without CUDA and HIP there is only OpenCL.
command = ["hashcat", "-m", str(mode), "-a", "3", "-O", "--runtime", "6", "--backend-devices", "1", target, "?a" * 8]
command += ["--backend-ignore-cuda", "--backend-ignore-hip", "--quiet", "--status", "--status-timer", "1", "--machine-readable"]
cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
progress, messages = [], ""
with tempfile.TemporaryDirectory() as home:  # An existing ~/.hashcat would win over XDG_CACHE_HOME.
    env = {**os.environ, "HOME": home, "XDG_DATA_HOME": home, "XDG_CACHE_HOME": cache}
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as hashcat:
        for line in hashcat.stdout or []:
            words = line.split()
            if words[:2] == ["STATUS", "3"]:  # Running.
                progress.append((time.monotonic(), int(words[words.index("PROGRESS") + 1])))
            elif words[:1] != ["STATUS"]:
                messages += line
if hashcat.returncode != OUT_OF_TIME or "self-test" in messages or len(progress) < 4:
    sys.exit(f"hashcat exited with {hashcat.returncode} after {len(progress)} reports: {messages.strip()[:300]}")
(start, before), (end, after) = progress[1], progress[-1]
print(guesses * (end - start) / (after - before))
