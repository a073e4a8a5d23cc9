"""The installed wheel's plugin, on a suite that uses PyOpenCL."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

HELPER = '''
import numpy as np
import pyopencl as cl

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))


def reverse(barrier="", name="reverse", size=256):
    source = f"""kernel void {name}(global int *values) {{
        local int tile[64];
        int i = get_local_id(0);
        tile[i] = values[i];
        {barrier}
        values[i] = tile[63 - i];
    }}"""
    host = np.arange(size // 4, dtype=np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
    cl.Program(queue.context, source).build().all_kernels()[0](queue, (64,), (64,), buffer)
    cl.enqueue_copy(queue, host, buffer)
'''

SUITE = """
from helper import reverse

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"

def test_before(): reverse(BARRIER)
def test_race(): reverse()
def test_after(): reverse(BARRIER)
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("helper.py", HELPER)
        self.write("test_suite.py", SUITE)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def python(self, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)

    def pytest(self, *options):
        """The process, and the message of each test that failed."""
        process = self.python("-m", "pytest", "--junitxml=out.xml", *options)
        cases = ElementTree.parse(self.folder / "out.xml").iter("testcase")
        return process, {case.get("name"): it.text for case in cases for it in case if it.tag in ("failure", "error")}

    def weftcl(self, *arguments):
        return self.python("-c", "import weftcl; weftcl.main()", *arguments)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_only_the_test_with_the_race_fails(project, workers):
    process, failures = project.pytest("--weftcl", "-n", workers, "--weftcl-report=found.json")
    assert process.returncode == 1 and list(failures) == ["test_race"], process
    for text in ["tile[i] = values[i];", "tile[63 - i]", "reverse (helper.py:18), from test_race (test_suite.py:7)"]:
        assert text in failures["test_race"]
    [finding] = json.loads((project.folder / "found.json").read_text())["findings"]
    assert finding["tests"] == ["test_suite.py::test_race"]


def test_nothing_happens_unless_asked(project):
    project.write("test_settings.py", "import os\ndef test(): assert 'WEFTCL_CHECK' not in os.environ")
    process, failures = project.pytest("-Werror::pytest.PytestWarning")
    assert process.returncode == 0 and not failures and not process.stderr, process


def test_a_baseline_accepts_old_findings_and_no_new_one(project):
    project.write("test_stray.py", "from test_suite import *\ndel test_race\ndef test_stray(): reverse(BARRIER, size=128)")
    assert project.pytest("--weftcl-write-baseline=known.json")[0].returncode == 0
    project.write("weftcl.toml", 'baseline = "known.json"')
    project.write("test_suite.py", "\n\n" + SUITE.replace("reverse()", "reverse('\\n\\n', 'generated_7f')"))
    process, failures = project.pytest("--weftcl")
    assert process.returncode == 0 and not failures and "0 new findings, 3 in the baseline" in process.stderr, process

    project.write("test_new.py", "from test_suite import reverse\ndef test_new(): reverse('values[0] = i;')")
    assert list(project.pytest("--weftcl")[1]) == ["test_new"]


def test_a_finding_outside_any_test_fails_the_session(project):
    project.write("test_suite.py", "from helper import reverse\nreverse()\ndef test(): pass")
    process, failures = project.pytest("--weftcl")
    assert process.returncode == 1 and not failures and "<module> (test_suite.py:2)" in process.stderr, process


def test_a_launch_that_nobody_waits_for_fails_its_test(project):
    source = "kernel void k(global int *p) { for (volatile int i = 0; i < 999999; i++); *p = get_global_id(0); }"
    launch = f"cl.Program(queue.context, {source!r}).build().k(queue, (2,), None, cl.Buffer(queue.context, 0, 4))"
    project.write("test_suite.py", f"from helper import *\ndef test_hasty(): {launch}\ndef test_next(): queue.finish()")
    assert list(project.pytest("--weftcl")[1]) == ["test_hasty"]


def test_a_child_process_fails_its_test(project):
    call = "subprocess.run([sys.executable, '-c', 'import helper; helper.reverse()'], capture_output=True)"
    project.write("test_suite.py", f"import subprocess, sys\ndef test_child(): {call}")
    assert list(project.pytest("--weftcl")[1]) == ["test_child"]


def test_checks_and_profile_reach_the_driver(project):
    project.write("test_name.py", "from helper import queue\ndef test(): assert 'NVIDIA' in queue.device.name")
    process, failures = project.pytest("--weftcl-check=all,-races", "--weftcl-as=nvidia")
    assert process.returncode == 0 and not failures, process
    refused = project.python("-m", "pytest", "--weftcl-check=spelling")
    assert refused.returncode == pytest.ExitCode.USAGE_ERROR and "the checks are" in refused.stderr


def test_the_command_reports_what_pytest_hides(project):
    process = project.weftcl("run", "--check", "--stats", "--", sys.executable, "-m", "pytest")
    assert process.returncode == 1 and "3 passed" in process.stdout
    assert "in test test_suite.py::test_race" in process.stderr
    assert "(helper.py:" in process.stderr.split("weftcl: races")[0].split("critical path")[1]
