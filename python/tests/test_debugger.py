"""The debugger on a PyOpenCL program: from a script, and through the protocol with debugpy's client."""

import os
import queue
import subprocess
import sys

import pytest
from debugpy.common import messaging

PROGRAM = '''import numpy as np
import pyopencl as cl

SOURCE = """
float halve(float x) {
    return x / 2;
}

kernel void settle(global float *values) {
    local float tile[8];
    int i = get_global_id(0), steps = 0;
    float2 pair = (float2)(values[i], i);
    while (pair.x > 1) {
        pair.x = halve(pair.x);
        steps++;
    }
    tile[i % 8] = steps;
    barrier(CLK_LOCAL_MEM_FENCE);
    values[i] = tile[7 - i % 8];
}
"""
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
host = np.arange(16, dtype=np.float32)
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
cl.Program(queue.context, SOURCE).build().settle(queue, (16,), (8,), buffer)
cl.enqueue_copy(queue, host, buffer)
print("total", host.sum())
'''

WEFTCL = os.environ.get("WEFTCL_COMMAND", os.path.join(os.path.dirname(sys.executable), "weftcl"))


@pytest.fixture
def program(tmp_path):
    (tmp_path / "main.py").write_text(PROGRAM)
    return tmp_path / "main.py"


def test_each_command_from_a_script(program):
    expected = [
        ("break main.py:14 if get_global_id(0) == 11 && steps == 2", "Breakpoint 1"),
        ("run", "work-item [11] in settle at main.py:14"),
        ("print pair", "(2.75, 11.0)"),
        ("step", "in halve at main.py:6"),
        ("backtrace", "#1  settle at main.py:14"),
        ("finish", "Value returned: 1.375"),
        ("next", "15\t        steps++;"),
        ("reverse-next", "14\t"),
        ("info locals", "steps = 2"),
        ("list", "18\t    barrier"),
        ("break 19", "Breakpoint 2"),
        ("continue", "main.py:19"),
        ("all steps", "[9] to [15]  4"),
        ("info items", "[8] to [15]  at main.py:19"),
        ("item 8", "Work-item [8]"),
        ("watch tile[5]", "Watchpoint 3"),
        ("reverse-continue", "Watchpoint 3, work-item [13] in settle at main.py:17"),
        ("delete", ""),
        ("continue", "total 45.0"),
    ]
    (program.parent / "script").write_text("\n".join(command for command, _ in expected))
    # The binary that PyOpenCL keeps from a plain run has no variables.
    subprocess.run([WEFTCL, "run", "--", sys.executable, program], check=True)
    line = [WEFTCL, "debug", "-x", "script", "--", sys.executable, program]
    done = subprocess.run(line, cwd=program.parent, capture_output=True, text=True, check=True)
    for (command, part), answer in zip(expected, done.stdout.split("(weftcl) ")[1:], strict=True):
        assert part in answer.removeprefix(command), done.stdout


class Session:
    def __init__(self):
        self.adapter = subprocess.Popen([WEFTCL, "debug", "--dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events = queue.Queue()
        self.output = ""
        self.channel = messaging.JsonMessageChannel(messaging.JsonIOStream.from_process(self.adapter), self)
        self.channel.start()

    def event(self, event):
        self.events.put(event)

    def wait(self, name):
        while (event := self.events.get(timeout=120)).event != name:
            self.output += event.body["output"] if event.event == "output" else ""
        return event.body

    def ask(self, command, **arguments):
        return self.channel.request(command, arguments)

    def stop(self):
        event = self.wait("stopped")
        return event, self.ask("stackTrace", threadId=event["threadId"])["stackFrames"]

    def variables(self, reference, **page):
        return {it["name"]: it for it in self.ask("variables", variablesReference=reference, **page)["variables"]}


@pytest.fixture
def session():
    session = Session()
    assert session.ask("initialize", adapterID="weftcl")["supportsStepBack"]
    session.wait("initialized")
    yield session
    session.ask("disconnect")
    assert session.adapter.wait() == 0


def launch(session, program, **options):
    request = session.channel.send_request("launch", {"program": sys.executable, "args": [str(program)], **options})
    session.ask("configurationDone")
    request.wait_for_response()


def test_a_client_of_the_protocol(session, program):
    session.ask("setBreakpoints", source={"path": str(program)}, breakpoints=[{"line": 6, "condition": "x == 11"}])
    launch(session, program)
    assert session.wait("breakpoint")["breakpoint"]["verified"]
    event, frames = session.stop()
    thread, caller = event["threadId"], frames[1]["id"]
    places = [(it["name"], it["source"]["path"], it["line"]) for it in frames]
    assert places == [("halve", str(program), 6), ("settle", str(program), 14)]

    threads = {it["id"]: it["name"] for it in session.ask("threads")["threads"]}
    assert len(threads) == 8 and threads[thread].startswith("work-item [11]")
    scope, arguments, *_ = (it["variablesReference"] for it in session.ask("scopes", frameId=caller)["scopes"])
    pair = session.variables(scope)["pair"]
    assert (pair["value"], pair["type"]) == ("(11.0, 11.0)", "float2")
    page = session.variables(session.variables(arguments)["values"]["variablesReference"], start=14, count=5)
    assert {name: it["value"] for name, it in page.items()} == {"[14]": "14.0", "[15]": "15.0"}
    answer = session.ask("evaluate", expression="all i", frameId=caller, context="repl")
    assert answer["result"] == "[8] to [15]  8, 9 ... 15"
    assert session.ask("completions", text="1 + ste", column=8, frameId=caller)["targets"] == [{"label": "steps"}]
    with pytest.raises(messaging.MessageHandlingError, match="no variable nothing"):
        session.ask("evaluate", expression="nothing", frameId=caller)

    offer = session.ask("dataBreakpointInfo", name="steps", variablesReference=scope)
    session.ask("setDataBreakpoints", breakpoints=[{"dataId": offer["dataId"]}])
    session.ask("continue", threadId=thread)
    event, frames = session.stop()
    assert (event["reason"], frames[0]["line"]) == ("data breakpoint", 15)
    session.ask("setDataBreakpoints", breakpoints=[])
    for move, line in [("stepBack", 15), ("stepBack", 14), ("stepIn", 6), ("stepOut", 14), ("reverseContinue", 6)]:
        session.ask(move, threadId=thread)
        assert session.stop()[1][0]["line"] == line
    session.ask("continue", threadId=thread)
    assert session.wait("exited")["exitCode"] == 0
    assert "total 45.0" in session.output


def test_a_source_that_is_in_no_file_is_served_and_takes_breakpoints(session, program):
    launch(session, program, stopOnEntry=True)
    event, frames = session.stop()
    source = frames[0]["source"]
    text = session.ask("source", sourceReference=source["sourceReference"])["content"]
    assert "steps = 0" in text.splitlines()[frames[0]["line"] - 1]
    assert session.ask("setBreakpoints", source=source, breakpoints=[{"line": 16}])["breakpoints"][0]["verified"]
    session.ask("continue", threadId=event["threadId"])
    assert session.stop()[1][0]["line"] == 16
