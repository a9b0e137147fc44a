"""The cases in tests/cases give the same verdicts through every front as through `toolbooth check`.

The command's own tests hold `check` to what the cases expect. Here it is given the very events that a front
could carry, on a store of its own.
"""

import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import front_players as players
import pytest
import yaml
from served import ROOT, TOOLBOOTH

CASES = ROOT / "tests/cases"
# With the least share of the events that each must carry. Where tools run, each call gains a result.
FRONTS = {
    players.http: 1,
    players.python: 1,
    players.python_remote: 1,
    players.python_tools: 0.8,
    players.hook: 0.8,
    players.mcp: 0.8,
    players.model_proxy: 0.8,
}
# Each store has its own key, and so its own placeholders.
PLACEHOLDER = re.compile(r"(?<=[_-])[0-9a-f]{12}\b|(?<=-9090)\d{11}")


class Loader(yaml.SafeLoader):
    """Dates stay text, as they do in toolbooth."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_yaml_str)


def scenarios_by_policy():
    """Each scenario gets a session of its own. Those that set the clock need a dry run, and are left out."""
    found = {}
    for path in sorted(CASES.glob("*.cases.yaml")):
        suite = yaml.load(path.read_text(), Loader)
        for number, scenario in enumerate(suite["scenarios"]):
            settings = suite | scenario
            events = [
                {"principal": settings.get("principal")}
                | players.without(step, "expect", "hides", "keeps", "rules")
                | {"session": f"{path.stem}/{number}/{step.get('session')}"}
                for step in scenario["events"]
            ]
            if not any("time" in event for event in events):
                found.setdefault(settings["policy"], []).append(events)
    return found


SCENARIOS = scenarios_by_policy()


def comparable(value):
    return PLACEHOLDER.sub("*", json.dumps(value, sort_keys=True))


@pytest.mark.parametrize("front", FRONTS, ids=lambda front: front.__name__)
def test_a_front_agrees_with_the_command(front, tmp_path, serve):
    starting = threading.Lock()

    def start(*arguments):
        with starting:
            return serve(*arguments)

    def play_beside_the_command(name):
        policy, folder = CASES / name, tmp_path / name
        folder.mkdir()
        with front(policy, folder, start) as play:
            played = [step for events in SCENARIOS[name] for step in play(events)]
        line = [TOOLBOOTH, "check", "--json", "--policy", policy, "--store", folder / "check.db"]
        events = "".join(players.text_of(event) + "\n" for event, _ in played)
        verdicts = subprocess.run(line, input=events.encode(), capture_output=True).stdout.splitlines()
        return [
            (event, seen, players.seen_in(event, json.loads(verdict)))
            for (event, seen), verdict in zip(played, verdicts, strict=True)
        ]

    with ThreadPoolExecutor(4) as pool:
        steps = [step for steps in pool.map(play_beside_the_command, SCENARIOS) for step in steps]
    disagreements = [
        f"{event}\n  gave {seen}\n  not {expected}"
        for event, seen, expected in steps
        if not seen or comparable(seen) != comparable({key: expected[key] for key in seen})
    ]
    total = sum(len(events) for scenarios in SCENARIOS.values() for events in scenarios)
    codes = {expected["code"] for _, _, expected in steps}
    print(f"{len(steps)} events for the cases' {total}, with {len(codes)} reason codes")
    assert not disagreements, "\n".join(disagreements)
    assert len(steps) >= total * FRONTS[front] and len(codes) >= 15
