"""`pytest --weftcl` runs the tests on WeftCL, and fails each one that causes a finding.

The session borrows the environment of a `weftcl run`, which stays open until the session ends. So options,
`weftcl.toml`, baselines and reports are the command's, and this only reads the journals after each test.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from weftcl import COMMAND

# Each becomes `--weftcl-NAME` here, and `--NAME` of the command.
OPTIONS = {
    "check": ("CHECKS", "the checks, such as all,portability (default: those of weftcl.toml, or all)"),
    "ignore": ("CHECK[:KERNEL]", "silence a check, altogether or about a kernel"),
    "as": ("PROFILE", "stand in for a GPU"),
    "baseline": ("FILE", "fail only on findings that are not in this file"),
    "write-baseline": ("FILE", "accept all findings, and write them to this file"),
    "report": ("FILE", "write the findings as SARIF (.sarif), JUnit XML (.xml) or JSON (.json)"),
    "coverage": ("FILE", "write the lines and branches of kernels that ran, in lcov's format"),
}

# The command's program. It tells its environment, and waits for a line or for the session's death.
PLACEHOLDER = """
import json, os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
print(json.dumps(dict(os.environ)), flush=True)
sys.stdin.readline()
"""

# The driver cuts the name of a test here.
NAME_LETTERS = 400


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("weftcl", "checking OpenCL with WeftCL")
    group.addoption("--weftcl", action="store_true", help="run on WeftCL, and fail the tests that cause findings")
    for name, (value, text) in OPTIONS.items():
        group.addoption(f"--weftcl-{name}", action="append", default=[], metavar=value, help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Comes before any conftest.py, since the loader and the driver read the environment only once."""
    given = early_config.known_args_namespace
    values = {name: getattr(given, f"weftcl_{name.replace('-', '_')}") for name in OPTIONS}
    if not given.weftcl and not any(values.values()):
        return
    # A worker of xdist has its controller's run, and so has a session under `weftcl run --check`.
    has_run = "WEFTCL_JOURNAL" in os.environ and "WEFTCL_CHECK" in os.environ
    if not has_run:
        values["check"] = values["check"] or [""]
        # Of an option that takes one value, the last counts, as that of the command line does over `addopts`.
        chosen = {name: each if name in ("ignore", "report") else each[-1:] for name, each in values.items()}
        run = Run(early_config, [f"--{name}={value}" for name, each in chosen.items() for value in each])
        early_config.add_cleanup(run.close)
        early_config.pluginmanager.register(run, "weftcl-run")
    early_config.pluginmanager.register(Judge(Path(os.environ["WEFTCL_JOURNAL"])), "weftcl-judge")


class Run:
    """The `weftcl run` that lasts as long as the session."""

    def __init__(self, config: pytest.Config, options: list[str]) -> None:
        # Objects leak when the process ends, which is after the session.
        command = [str(COMMAND), "run", "--quiet", "--ignore=leaks", *options]
        capture = config.pluginmanager.getplugin("capturemanager")
        # With the real standard error, it can report even if this process dies.
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            self.process = subprocess.Popen(
                [*command, "--", sys.executable, "-I", "-S", "-c", PLACEHOLDER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        assert self.process.stdout
        answer = self.process.stdout.readline()
        if not answer:
            self.process.communicate()
            raise pytest.UsageError("weftcl has refused its options, for the reason above")
        environment = json.loads(answer)
        self.changes = pytest.MonkeyPatch()
        for name in os.environ.keys() - environment.keys():
            self.changes.delenv(name)
        for name, value in environment.items():
            if os.environ.get(name) != value:
                self.changes.setenv(name, value)

    def close(self, *, is_complete: bool = False) -> None:
        """A session that is cut short ends the run by a signal, so that it replaces no baseline."""
        if self.process.returncode is None:
            if not is_complete:
                self.process.terminate()
                self.process.wait()
            self.process.communicate(b"\n")
            self.changes.undo()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        """A finding that no test was failed for, such as one of a module's import, still fails the session."""
        yield
        sys.stdout.flush()
        self.close(is_complete=session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED))
        if self.process.returncode != 0 and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def wait_for_launches() -> None:
    """A test need not wait for its kernels."""
    try:
        lookup = ctypes.CDLL("libweftcl.so", os.RTLD_NOLOAD).clGetExtensionFunctionAddress
    except OSError:
        return  # Nothing has loaded the driver yet.
    lookup.restype = ctypes.CFUNCTYPE(ctypes.c_int)
    lookup(b"clWaitForLaunchesWEFT")()


class Judge:
    """Fails a test for the findings that bear its name, in this process or in its children."""

    def __init__(self, journals: Path) -> None:
        self.journals = journals
        self.offsets: dict[Path, int] = {}

    def new_entries(self) -> Generator[Any, None, None]:
        for path in self.journals.glob("*.jsonl"):
            with path.open("rb") as journal:
                journal.seek(self.offsets.setdefault(path, 0))
                for line in journal:
                    if line.endswith(b"\n"):
                        self.offsets[path] += len(line)
                        yield json.loads(line)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        wait_for_launches()
        findings = [entry["finding"] for entry in self.new_entries() if not entry["is_known"]]
        own = {it["fingerprint"]: it for it in reversed(findings) if it["test"] == item.nodeid[:NAME_LETTERS]}
        if not own:
            return
        text = "\n".join(f"weftcl: {it['check']}: {it['message']}" for it in reversed(own.values()))
        report.longrepr = f"{text}\n\nThe test also failed by itself:\n{report.longreprtext}" if report.failed else text
        report.outcome = "failed"
        # A test that is expected to fail is not expected to have a finding.
        vars(report).pop("wasxfail", None)
