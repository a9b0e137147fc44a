"""Times a whole hook process, with the coding-agent preset and the log on disk, against Python doing nothing.

The peer is $PYTHON, else the system's, in isolated mode so that installed packages do not slow it. `-c pass`
is the least that a hook written in Python can cost, and `import json` the least that one can do.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOOLBOOTH = os.environ.get("TOOLBOOTH", str(ROOT / "target/release/toolbooth"))
ROUNDS = 150
PYTHON = "python -c pass"
SOURCE = (ROOT / "crates/engine/src/condition/syntax.rs").read_text()[:10_000]


def call(tool: str, **arguments: str) -> dict[str, Any]:
    return {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}


def result(tool: str, response: dict[str, Any], **arguments: str) -> dict[str, Any]:
    return {**call(tool, **arguments), "hook_event_name": "PostToolUse", "tool_response": response}


# Each with what its answer must hold. None of these commands is run.
EVENTS = {
    "prompt": ({"hook_event_name": "UserPromptSubmit", "prompt": "Fix the failing test in the parser."}, ""),
    "shell call": (call("Bash", command="cd crates && cargo test -q 2>&1 | tail -n 20"), ""),
    "edit of 10 KB": (call("Write", file_path="src/syntax.rs", content=SOURCE), ""),
    "call to ask about": (call("Bash", command="git push --force"), '"ask"'),
    "shell result": (
        result(
            "Bash", {"stdout": "test result: ok. 12 passed; 0 failed\n", "stderr": ""}, command="cargo test"
        ),
        "",
    ),
    "file result of 10 KB": (
        result("Read", {"type": "text", "file": {"content": SOURCE}}, file_path="src/syntax.rs"),
        "",
    ),
}


def timed(command: list[str], payload: str, folder: str, expected: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of the processor."""
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env={"HOME": folder}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert process.stdin and process.stdout
    with process.stdin:
        process.stdin.write(payload)
    answer = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    elapsed = time.perf_counter() - start
    process.returncode = status
    if status != 0 or expected not in answer or bool(answer) != bool(expected):
        sys.exit(f"{command} answered {answer!r} with status {status}")
    return elapsed * 1000, (usage.ru_utime + usage.ru_stime) * 1000


def main() -> None:
    python = os.environ.get("PYTHON") or shutil.which("python3", path="/usr/bin") or sys.executable
    samples: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        hook = [
            TOOLBOOTH,
            "hook",
            "claude-code",
            "--policy",
            str(ROOT / "crates/cli/presets/coding-agent.yaml"),
            "--store",
            "log.db",
        ]
        for number in range(ROUNDS):
            runs = [
                (PYTHON, [python, "-I", "-c", "pass"], "", ""),
                ("python, import json", [python, "-I", "-c", "import json"], "", ""),
            ]
            for name, (event, expected) in EVENTS.items():
                payload = {**event, "session_id": "bench", "cwd": folder, "tool_use_id": f"{name}-{number}"}
                runs.append((name, hook, json.dumps(payload), expected))
            for name, command, text, expected in runs:
                samples.setdefault(name, []).append(timed(command, text, folder, expected))
        records = subprocess.run(
            [TOOLBOOTH, "audit", "export", "--store", "log.db"], cwd=folder, capture_output=True, check=True
        )
        assert records.stdout.count(b"\n") >= ROUNDS * len(EVENTS), "the log lacks records"

    medians = {
        name: [statistics.median(column) for column in zip(*each, strict=True)]
        for name, each in samples.items()
    }
    print(f"{'median of ' + str(ROUNDS):22} {'clock ms':>9} {'CPU ms':>7} {'clock / Python':>15}")
    for name, (clock, processor) in medians.items():
        print(f"{name:22} {clock:9.2f} {processor:7.2f} {clock / medians[PYTHON][0]:15.2f}")


if __name__ == "__main__":
    main()
