#!/usr/bin/env python3
"""Runs piglit's `cl` profile on the driver that OCL_ICD_VENDORS names. Fails on any failure, or if nothing passes."""

import argparse
import ast
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

FOLDER = Path(__file__).resolve().parent.parent / "build" / "piglit"
SAMPLE_STEP = 16
SECONDS_PER_TEST = 300

# Tests that fail through no fault of the driver, each with its complaint. docs/applications.md says why.
FAULTY_TESTS = {
    "api@clcreateprogramwithbinary": "clCreateKernel failed (error code: CL_INVALID_PROGRAM_EXECUTABLE)",
    "api@clgetcommandqueueinfo": "Get size of CL_QUEUE_SIZE",
    "api@clgetdeviceinfo": "should contains 'OpenCL C 1.1'",
    "api@clgetextensionfunctionaddressforplatform": "return NULL if platform is not a valid platform",
    "api@clsetkernelarg": "if arg_size is zero and the argument is declared with the __local qualifier",
    "program@execute@atomic_int64_cmpxchg-local": "at offset 8 of argument 1 mem (8 bytes)",
}


def unpack() -> None:
    """Takes only the OpenCL part of Debian's package, which is 2 GB when installed."""
    parts = ["bin/cl-*", "lib/libpiglitutil*", "tests/cl*", "generated_tests/cl"]
    if subprocess.run(["apt-cache", "show", "piglit"], capture_output=True, check=False).returncode != 0:
        as_root = ["sudo"] if os.geteuid() != 0 else []
        subprocess.run([*as_root, "apt-get", "update", "-qq"], check=True)
    FOLDER.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as name:
        scratch = Path(name)
        subprocess.run(["apt-get", "download", "-qq", "piglit"], cwd=scratch, check=True)
        package = next(scratch.glob("*.deb"))
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as archive:
            patterns = [f"*/piglit/{part}" for part in parts]
            subprocess.run(["tar", "x", "--wildcards", *patterns], stdin=archive.stdout, cwd=scratch, check=True)
        shutil.move(next(scratch.glob("usr/lib/*/piglit")), FOLDER)
    # The package lacks the header that one test includes.
    (FOLDER / "include_test.h").write_text("#define BUILD_OPT 1\n")


def read_profile() -> dict[str, list[str]]:
    """Gives each test's command by its name."""
    profile = ElementTree.fromstring(gzip.decompress((FOLDER / "tests" / "cl.xml.gz").read_bytes()))
    tests = {}
    for test in profile:
        options = {option.attrib["name"]: ast.literal_eval(option.attrib["value"]) for option in test}
        program, *arguments = options.get("command") or ["cl-program-tester", str(FOLDER / options["filename"])]
        tests[test.attrib["name"]] = [str(FOLDER / "bin" / program), *arguments]
    return tests


def run(command: list[str]) -> tuple[str, list[str], str]:
    """Gives the test's result, those of its sub-tests, and its output."""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(FOLDER / "lib"), "PIGLIT_SOURCE_DIR": str(FOLDER)}
    try:
        process = subprocess.run(
            command, cwd=FOLDER, env=environment, capture_output=True, timeout=SECONDS_PER_TEST, check=False
        )
    except subprocess.TimeoutExpired:
        return "timeout", [], ""
    output = (process.stdout + process.stderr).decode(errors="replace")
    reports = [json.loads(line, strict=False) for line in re.findall(r"^PIGLIT: (\{.*\})$", output, re.MULTILINE)]
    sub_tests = [result for report in reports for result in report.get("subtest", {}).values()]
    result = next((report["result"] for report in reports if "result" in report), "crash")
    if result in ("pass", "skip") and (process.returncode != 0 or "fail" in sub_tests):
        result = "fail"
    return result, sub_tests, output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the tests whose names match this expression")
    parser.add_argument("--sample", action="store_true", help=f"run all API tests and one in {SAMPLE_STEP} of the rest")
    arguments = parser.parse_args()
    if not FOLDER.exists():
        unpack()

    results: Counter[str] = Counter()
    sub_results: Counter[str] = Counter()
    for index, (name, command) in enumerate(sorted(read_profile().items())):
        is_left_out = arguments.sample and index % SAMPLE_STEP != 0 and not name.startswith("api@")
        if is_left_out or not re.search(arguments.pattern, name):
            continue
        result, sub_tests, output = run(command)
        if result == "fail" and name in FAULTY_TESTS and FAULTY_TESTS[name] in output:
            result = "faulty test"
        elif result not in ("pass", "skip"):
            print(output, file=sys.stderr)
        if result != "pass":
            print(f"{result}: {name}", flush=True)
        results[result] += 1
        sub_results.update(sub_tests)
    print(f"tests: {dict(results)}\nsub-tests: {dict(sub_results)}")
    return 0 if results["pass"] and results.keys() <= {"pass", "skip", "faulty test"} else 1


if __name__ == "__main__":
    sys.exit(main())
