"""Times a call from Python against Microsoft's agent governance toolkit, on the same 100 rules and calls.

Both start from a dict and end with a decision, in memory. toolbooth also screens the arguments and keeps the
session's history. They take turns in short rounds on one pinned CPU, and the best round of each counts.
"""

import json
import time
from collections.abc import Callable
from functools import partial

import rig
import toolbooth
from agentmesh.governance.policy import PolicyEngine
from rig import Json

RULES, RULES_PER_TOOL, CALLS, ROUNDS = 100, 5, 200, 25
TOOLS = RULES // RULES_PER_TOOL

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


def ours() -> Callable[[Json], str]:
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


def theirs() -> Callable[[Json], str]:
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


def call(number: int) -> Json:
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


def timed(decide: Callable[[Json], str]) -> tuple[float, tuple[str, ...]]:
    """The processor time of a call, and the answers."""
    events = [call(number) for number in range(CALLS)]
    started = time.process_time()
    answers = [decide(event) for event in events]
    return (time.process_time() - started) / CALLS, tuple(answers)


def main() -> None:
    rig.pin(rig.ONE_CPU)
    sides = rig.in_turn({"ours": partial(timed, ours()), "theirs": partial(timed, theirs())}, ROUNDS).values()
    given = {answers for rounds in sides for _, answers in rounds}
    if len(given) != 1 or len(set(given.pop())) != 3:
        raise SystemExit("the two sides do not give the same three kinds of answer")
    own, other = (min(seconds for seconds, _ in rounds) for rounds in sides)
    rig.print_table(
        ["rules", "toolbooth", "Microsoft's agent governance toolkit", "times as fast"],
        [[RULES, rig.duration(own), rig.duration(other), rig.rounded(other / own)]],
    )


if __name__ == "__main__":
    main()
