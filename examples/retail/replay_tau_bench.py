"""Count how many of tau-bench's correct retail calls this policy's rules on arguments reject.

The data holds calls without their results, so the rules on history refuse nearly all of them. That says
nothing about the policy and is not counted. Every gate runs on every call, so a verdict still shows what the
rules on arguments found. Exits with 1 if they reject a call, and with 2 if the replay itself fails.
"""

import argparse
import gzip
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

POLICY = Path(__file__).with_name("toolbooth.yaml")
# Codes that mean that a call could not be read, or does not fit the catalog.
ARGUMENT_CODES = {"invalid_event", "unknown_tool", "invalid_arguments"}
# The deny rule that reads only arguments. It has the smallest id, so it is cited whenever it matches.
ARGUMENT_RULE = "01-one-for-one"
# `check` exits with these once it has judged every event.
JUDGED = {0, 3, 4}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tau_bench_actions.jsonl.gz")
    parser.add_argument("command", nargs="?", default="toolbooth", help="the toolbooth command")
    options = parser.parse_args()
    try:
        calls = correct_calls(options.data)
        verdicts = check(options.command, calls)
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    rejected = warned = 0
    for call, verdict in zip(calls, verdicts, strict=True):
        if is_rejected(verdict):
            rejected += 1
            print(f"rejected: {call['session']} {call['tool']}: {verdict['reason']}")
        elif warnings := business_rules(verdict, "warning"):
            warned += 1
            print(f"warned: {call['session']} {call['tool']}: {', '.join(warnings)}")
    print(f"The rules on arguments reject {rejected} of {len(calls)} correct calls, and warn of {warned}.")
    return 1 if rejected else 0


def correct_calls(data: Path) -> list[Json]:
    """The retail calls as events, with a session for each task."""
    with gzip.open(data / "tau_bench_actions.jsonl.gz", "rt", encoding="utf-8") as rows:
        calls = [
            {"session": task["id"], "tool": action["name"], "arguments": action["arguments"]}
            for task in map(json.loads, rows)
            if task["domain"] == "retail"
            for action in task["actions"]
        ]
    if not calls:
        raise ValueError(f"{data} holds no retail calls")
    return calls


def check(command: str, events: list[Json]) -> list[Json]:
    run = subprocess.run(
        [command, "check", "--dry-run", "--json", "--policy", str(POLICY)],
        input="".join(json.dumps(event) + "\n" for event in events).encode(),
        stdout=subprocess.PIPE,
        check=False,
    )
    verdicts = [json.loads(line) for line in run.stdout.splitlines()]
    if run.returncode not in JUDGED or len(verdicts) != len(events):
        raise ValueError(f"`check` judged {len(verdicts)} of {len(events)} and exited with {run.returncode}")
    return verdicts


def is_rejected(verdict: Json) -> bool:
    return (
        not ARGUMENT_CODES.isdisjoint(verdict["risk_factors"])
        or verdict["policy_rule_cited"] == ARGUMENT_RULE
        or bool(business_rules(verdict, "fail"))
    )


def business_rules(verdict: Json, result: str) -> list[str]:
    """The ids of the business rules with this result. Those of this policy all read only arguments."""
    checked = verdict.get("rule_audit", {}).get("rules_checked", [])
    return [rule["rule_id"] for rule in checked if rule["result"] == result]


if __name__ == "__main__":
    sys.exit(main())
