"""Tries the stated limits of events, policies, conditions and scanned files from both sides, each in a
process that may use 4 GiB of memory and 60 s of processor time. Exits 1 if one gives another answer.

    python3 bench/store/limits.py [WORDS]      # only the trials whose names hold these words
"""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import rig

KIB, MIB = 1 << 10, 1 << 20
# The cap counts address space. The allocator reserves 1 GiB of it, and the SQL parser's stack up to as much.
MEMORY, SECONDS = 4 << 30, 60
PLAIN = "tools: { t: {} }\nrules: [{ id: all, action: allow, tools: [t] }]\n"
CALL = '{"tool": "t"}\n'
OK, INVALID, ERROR, REFUSED = ["permitted"], ["invalid_event", "permitted"], ["rule_error"], ["exit 2"]


@dataclass
class Trial:
    name: str
    # The codes of the last verdicts, or how the command ends if it gives none.
    expected: list[str]
    text: Callable[[], str] = lambda: CALL
    policy: Callable[[], str] = lambda: PLAIN
    command: str = "check"


def filled(unit: str, size: int) -> str:
    return unit * (size // len(unit))


def prose(size: int) -> str:
    return filled(
        "The parcel left the northern depot on Tuesday, and should arrive within three days. ", size
    )


def result(content: str) -> str:
    return f'{{"type": "result", "tool": "t", "content": {content}}}\n'


def call(**arguments: object) -> str:
    return json.dumps({"tool": "t", "arguments": arguments}) + "\n"


def denying(condition: str) -> Callable[[], str]:
    rules = [
        {"id": "all", "action": "allow", "tools": ["t"]},
        {"id": "no", "action": "deny", "tools": ["t"], "when": condition},
    ]
    return lambda: json.dumps({"tools": {"t": {}}, "rules": rules})


def nested(levels: int) -> str:
    return "[" * levels + "]" * levels


def many_rules(size: int) -> str:
    rule = (
        "  - {{ id: r{0}, action: deny, tools: [other], when: arguments.amount > {0}, message: "
        + prose(100).replace(",", "")
        + "}}\n"
    )
    rules = "".join(rule.format(number) for number in range(size // len(rule.format(10**6))))
    return "tools: { t: {}, other: {} }\nrules:\n  - { id: all, action: allow, tools: [t] }\n" + rules


def aliases(levels: int) -> str:
    lists = "".join(f"      - &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(levels))
    return f"rules: []\ntools:\n  t:\n    parameters:\n      examples:\n      - &a0 x\n{lists}"


ROW = '{"id": "A1234", "status": "shipped", "total": 12.5, "note": "Left with a neighbour at noon."},'
PAIRS = denying("arguments.all.exists(a, arguments.all.exists(b, a + b < 0))")
SHELL, SQL = denying("size(shell_commands(arguments.text)) == 0"), denying("!sql(arguments.text).read_only")
HISTORY = denying("has(arguments.last) && session.calls.exists(c, c.ok == false)")
TRIALS = [
    Trial("event: 64 MiB of prose", OK, lambda: result(f'"{prose(64 * MIB - KIB)}"')),
    Trial("event: 64 MiB of rows", OK, lambda: result(f"[{filled(ROW, 64 * MIB - KIB)} 0]")),
    Trial("event: 64 MiB of zeros", INVALID, lambda: result(f"[{filled('0,', 64 * MIB - KIB)} 0]") + CALL),
    Trial("event: 256 MiB", INVALID, lambda: result(f'"{prose(256 * MIB)}"') + CALL),
    Trial("event: 100 levels", OK, lambda: result(nested(99))),
    Trial("event: 101 levels", INVALID, lambda: result(nested(100)) + CALL),
    Trial("event: 10 million levels", INVALID, lambda: result(nested(10**7)) + CALL),
    Trial("name: 1 KiB", OK, lambda: json.dumps({"tool": "t", "session": "s" * KIB})),
    Trial(
        "name: a byte more",
        INVALID,
        lambda: json.dumps({"tool": "t", "session": "s" * (KIB + 1)}) + "\n" + CALL,
    ),
    Trial("policy: 32 MiB of rules", OK, policy=lambda: many_rules(32 * MIB)),
    Trial("policy: 33 MiB", REFUSED, policy=lambda: PLAIN + filled("# comment\n", 33 * MIB)),
    Trial("policy: 1 million levels", REFUSED, policy=lambda: f"{PLAIN}version: {nested(10**6)}"),
    Trial("policy: 10^12 values by aliases", REFUSED, policy=lambda: aliases(12)),
    Trial("condition: 64 KiB", OK, policy=denying(f"size(tool) in [{filled('7, ', 64 * KIB - 20)}7]")),
    Trial("condition: 65 KiB", REFUSED, policy=denying(f"size(tool) in [{filled('7, ', 65 * KIB)}7]")),
    Trial("condition: 250,000 rounds", OK, lambda: call(all=list(range(500))), PAIRS),
    Trial("condition: 10^10 rounds", ERROR, lambda: call(all=list(range(10**5))), PAIRS),
    Trial("shell: 256 KiB", OK, lambda: call(text=f"echo '{prose(256 * KIB - 8)}'"), SHELL),
    Trial("shell: 257 KiB", ERROR, lambda: call(text=f"echo '{prose(257 * KIB)}'"), SHELL),
    Trial("shell: 50,000 words", ERROR, lambda: call(text="ls " * 50_000), SHELL),
    Trial("shell: 20,000 levels", ERROR, lambda: call(text="ls $(" * 20_000 + ")" * 20_000), SHELL),
    Trial("SQL: 1 MiB", OK, lambda: call(text=f"SELECT '{prose(MIB - 10)}'"), SQL),
    Trial("SQL: 2 MiB", ERROR, lambda: call(text=f"SELECT '{prose(2 * MIB)}'"), SQL),
    Trial("SQL: 200,000 levels", ERROR, lambda: call(text=f"SELECT {'(' * 200_000}1{')' * 200_000}"), SQL),
    Trial("history: 1,000 calls", OK, lambda: CALL * 1_000 + call(last=True), HISTORY),
    Trial("history: 1,001 calls", ERROR, lambda: CALL * 1_001 + call(last=True), HISTORY),
    Trial(
        "history: 20 MiB of calls", ERROR, lambda: call(text=prose(MIB // 2)) * 40 + call(last=True), HISTORY
    ),
    Trial("scan: 64 MiB", ["exit 0"], lambda: prose(64 * MIB), command="scan"),
    Trial("scan: 65 MiB", REFUSED, lambda: prose(65 * MIB), command="scan"),
]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def holds(trial: Trial, folder: Path) -> bool:
    (folder / "policy.yaml").write_text(trial.policy())
    (folder / "input").write_text(trial.text())
    command = rig.toolbooth("--policy", "policy.yaml", "--store", "gate.db", "--json", trial.command, "input")
    with (folder / "output").open("wb") as output:
        cost = rig.run(command, output, cwd=folder, stderr=subprocess.DEVNULL, preexec_fn=cap)
    lines = (folder / "output").read_bytes().splitlines() if cost.status in rig.JUDGED else []
    codes = [json.loads(line).get("reason_code") for line in lines[-len(trial.expected) :]]
    found = codes or [f"exit {cost.status}"]
    remark = "" if found == trial.expected else f"   WRONG: expected {', '.join(trial.expected)}"
    seconds, megabytes = cost.cpu_seconds, cost.peak_megabytes
    print(f"{trial.name:<34} {seconds:>6.2f} s {megabytes:>6.0f} MB  {', '.join(found)}{remark}", flush=True)
    return not remark


if __name__ == "__main__":
    outcomes = []
    for each in TRIALS:
        if " ".join(sys.argv[1:]) in each.name:
            with tempfile.TemporaryDirectory() as scratch:
                outcomes.append(holds(each, Path(scratch)))
    sys.exit(0 if outcomes and all(outcomes) else 1)
