"""Times a whole hook process, with the coding-agent preset and the log on disk, against Python doing nothing.

The peer is $PYTHON, else the system's, in isolated mode so that installed packages do not slow it. `-c pass`
is the least that a hook written in Python can cost, and `import json` the least that one can do. All run on
one pinned CPU, and take turns.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import rig
from rig import ROOT, Json

ROUNDS = 150
PEERS = {"`python -I -c pass`": "pass", "The same with `import json`": "import json"}
CALL_IDS = itertools.count()
SOURCE = (ROOT / "crates/engine/src/condition/syntax.rs").read_text()[:10_000]


def call(tool: str, **arguments: str) -> Json:
    return {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}


def result(tool: str, response: Json, **arguments: str) -> Json:
    return {**call(tool, **arguments), "hook_event_name": "PostToolUse", "tool_response": response}


# Each with what its answer must hold. None of these commands is run.
EVENTS = {
    "A prompt": (
        {"hook_event_name": "UserPromptSubmit", "prompt": "Fix the failing test in the parser."},
        "",
    ),
    "A shell call": (call("Bash", command="cd crates && cargo test -q 2>&1 | tail -n 20"), ""),
    "An edit of 10 KB": (call("Write", file_path="src/syntax.rs", content=SOURCE), ""),
    "A call to ask about": (call("Bash", command="git push --force"), '"ask"'),
    "A shell result": (
        result(
            "Bash", {"stdout": "test result: ok. 12 passed; 0 failed\n", "stderr": ""}, command="cargo test"
        ),
        "",
    ),
    "A file's 10 KB as a result": (
        result("Read", {"type": "text", "file": {"content": SOURCE}}, file_path="src/syntax.rs"),
        "",
    ),
}


def timed(command: list[str], folder: str, event: Json | None = None, expected: str = "") -> rig.Cost:
    ids = {"session_id": "bench", "cwd": folder, "tool_use_id": f"call-{next(CALL_IDS)}"}
    payload = json.dumps(event | ids).encode() if event else b""
    with tempfile.TemporaryFile() as output:
        cost = rig.run(command, output, payload, cwd=folder, env={"HOME": folder})
        output.seek(0)
        answer = output.read().decode()
    if cost.status != 0 or expected not in answer or bool(answer) != bool(expected):
        sys.exit(f"{command} answered {answer!r} with status {cost.status}")
    return cost


def main() -> None:
    rig.pin(rig.ONE_CPU)
    python = os.environ.get("PYTHON") or shutil.which("python3", path="/usr/bin") or sys.executable
    preset = ROOT / "crates/cli/presets/coding-agent.yaml"
    hook = rig.toolbooth("hook", "claude-code", "--policy", preset, "--store", "log.db")
    with tempfile.TemporaryDirectory() as folder:
        entrants: dict[str, Callable[[], rig.Cost]] = {
            name: partial(timed, [python, "-I", "-c", code], folder) for name, code in PEERS.items()
        }
        for name, (event, expected) in EVENTS.items():
            entrants[name] = partial(timed, hook, folder, event, expected)
        costs = rig.in_turn(entrants, ROUNDS)
        records = subprocess.check_output(rig.toolbooth("audit", "export", "--store", "log.db"), cwd=folder)
        assert records.count(b"\n") >= ROUNDS * len(EVENTS), "the log lacks records"

    clock = {name: statistics.median(cost.seconds for cost in each) for name, each in costs.items()}
    processor = {name: statistics.median(cost.cpu_seconds for cost in each) for name, each in costs.items()}
    least = clock[next(iter(PEERS))]
    rig.print_table(
        ["process", "time", "processor time", "time against Python's"],
        (
            [name, rig.duration(clock[name]), rig.duration(processor[name]), f"{clock[name] / least:.2f}"]
            for name in costs
        ),
    )


if __name__ == "__main__":
    main()
