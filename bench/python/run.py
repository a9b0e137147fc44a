"""Times a call from Python against Microsoft's agent governance toolkit, on the same 100 rules and calls.

    cargo build --release -p toolbooth-python
    PYTHONPATH=$(scripts/link-python target/release) python bench/python/run.py

Both start from a dict and end with a decision, in memory. toolbooth also screens the arguments and keeps the
session's history. They take turns in short rounds, and the best round of each counts.
"""

import json
import time
from collections.abc import Callable
from typing import Any

import toolbooth
from agentmesh.governance.policy import PolicyEngine

RULES, RULES_PER_TOOL, CALLS, ROUNDS = 100, 5, 200, 25
TOOLS = RULES // RULES_PER_TOOL
Event = dict[str, Any]

THEIR_ACTIONS = {"allow": "allow", "deny": "deny", "confirm": "require_approval"}
OUR_DECISIONS = {"allow": "approved", "deny": "denied", "require_approval": "requires_confirmation"}


def rule(number: int) -> tuple[str, str, str, list[str]]:
    """Five rules a tool, each with a role and one or two conditions that both languages can state."""
    action, role, conditions = [
        ("allow", 0, [f"arguments.amount <= {500 + number}", "arguments.currency == 'EUR'"]),
        ("deny", 0, [f"arguments.region in ['x{number}', 'y']"]),
        ("confirm", 0, [f"arguments.amount > {900 + number}"]),
        ("allow", 1, [f"arguments.amount <= {number}"]),
        ("deny", 2, [f"principal.team == 't{number}'"]),
    ][number % RULES_PER_TOOL]
    return action, f"tool_{number // RULES_PER_TOOL}", f"role_{role}", conditions


def ours() -> Callable[[Event], str]:
    rules = [
        {"id": f"r{number}", "action": action, "tools": [tool], "roles": [role], "when": " && ".join(when)}
        for number, (action, tool, role, when) in enumerate(map(rule, range(RULES)))
    ]
    policy = {
        "default": "deny",
        "roles": {f"role_{number}": {} for number in range(3)},
        "tools": {f"tool_{number}": {} for number in range(TOOLS)},
        "rules": rules,
    }
    booth = toolbooth.Booth(policy, dry_run=True)
    return lambda event: booth.check(event).decision


def theirs() -> Callable[[Event], str]:
    rules = [
        {
            "name": f"r{number}",
            "action": THEIR_ACTIONS[action],
            "condition": " and ".join([f"tool == '{tool}'", f"principal.role == '{role}'", *when]),
        }
        for number, (action, tool, role, when) in enumerate(map(rule, range(RULES)))
    ]
    engine = PolicyEngine(conflict_strategy="deny_overrides")
    engine.load_json(json.dumps({"name": "bench", "agents": ["*"], "default_action": "deny", "rules": rules}))
    return lambda event: OUR_DECISIONS[engine.evaluate("did:mesh:agent-7", event).action]


def call(number: int) -> Event:
    """About 200 bytes. One in twenty is denied, and one in twenty held."""
    arguments = {
        "order": f"A{number}",
        "amount": 5000 if number % 20 == 3 else number % 400,
        "currency": "EUR",
        "region": "y" if number % 20 == 7 else "north",
        "note": "came late",
    }
    principal = {"id": "agent-7", "role": "role_0", "team": "care"}
    return {
        "tool": f"tool_{number * 7 % TOOLS}",
        "session": "s",
        "principal": principal,
        "arguments": arguments,
    }


def main() -> None:
    sides = {"toolbooth": ours(), "agent governance toolkit": theirs()}
    best = dict.fromkeys(sides, float("inf"))
    for _ in range(ROUNDS):
        answers = []
        for name, decide in sides.items():
            events = [call(number) for number in range(CALLS)]
            started = time.process_time()
            answers.append([decide(event) for event in events])
            best[name] = min(best[name], (time.process_time() - started) / CALLS)
        if answers[0] != answers[1] or len(set(answers[0])) != 3:
            raise SystemExit("the two sides do not give the same three kinds of answer")
    print(f"a call from Python, {RULES} rules, CPU time")
    for name, seconds in best.items():
        print(f"{name:<26}{seconds * 1e6:>9.1f} us{seconds / best['toolbooth']:>8.1f}x")


if __name__ == "__main__":
    main()
