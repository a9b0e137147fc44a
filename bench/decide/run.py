"""What a decision costs in the library, beside Regorus and Cedar.

Each engine is a process on one pinned CPU. They take turns, the best round of each counts, and the run fails
unless they allow the very same calls.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import rig
import workloads
from rig import Json

HERE = Path(__file__).parent
ROUNDS = 5


class Timing(NamedTuple):
    loading: float
    event: float
    answers: str


def build(variable: str, *command: str) -> str:
    """The program that the variable names, or else the one that this cargo command builds."""
    if variable in os.environ:
        return os.environ[variable]
    lines = subprocess.check_output(
        ["cargo", *command, "--locked", "--message-format=json"], cwd=HERE
    ).splitlines()
    return str([path for line in lines if (path := json.loads(line).get("executable"))][-1])


def race(entrants: dict[str, tuple[str, str]], events: list[Json]) -> dict[str, Timing]:
    """`entrants` has each engine's program and policy."""

    def once(name: str, program: str) -> Timing:
        printed = subprocess.check_output(
            [program, name, Path(folder, name), Path(folder, "events")], text=True
        )
        loading, event, answers = printed.split()
        return Timing(float(loading), float(event), answers)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "events").write_text(rig.json_lines(events))
        for name, (_, policy) in entrants.items():
            Path(folder, name).write_text(policy)
        timings = rig.in_turn(
            {name: partial(once, name, program) for name, (program, _) in entrants.items()}, ROUNDS
        )
    answers = {timing.answers for each in timings.values() for timing in each}
    if len(answers) != 1 or "y" not in answers.pop():
        sys.exit(f"the engines disagree, or allow nothing: {', '.join(entrants)}")
    return {name: Timing(*map(min, zip(*each, strict=True))) for name, each in timings.items()}


def against_peers(ours: str, peers: str) -> Iterator[list[str]]:
    def row(work: str, own: float, peer: str, other: float) -> list[str]:
        return [
            work,
            f"{count:,}",
            rig.duration(own),
            f"{peer}, {rig.duration(other)}",
            rig.rounded(other / own),
        ]

    for count in (10, 1_000, 10_000):
        rules = workloads.rules(count)
        policy = workloads.toolbooth(rules)
        entrants = {
            "authorization": (ours, policy),
            "memory": (ours, policy),
            "regorus": (peers, workloads.regorus(rules)),
            "cedar": (peers, workloads.cedar(rules)),
        }
        best = race(entrants, workloads.calls(count // workloads.RULES_PER_TOOL, 4_000))
        yield row("Authorization", best["authorization"].event, "Regorus", best["regorus"].event)
        yield row("Every gate", best["memory"].event, "Cedar", best["cedar"].event)
        yield row("Loading", best["memory"].loading, "Cedar", best["cedar"].loading)


def main() -> None:
    ours = build("DECIDE", "bench", "--package=toolbooth", "--bench=decide", "--no-run")
    peers = build("DECIDE_PEERS", "build", "--release", "--manifest-path=peers/Cargo.toml")
    rig.pin(rig.ONE_CPU)
    policy = workloads.toolbooth(workloads.rules(10))
    rows = sorted(against_peers(ours, peers), key=lambda row: row[0])
    durable = race({"disk": (ours, policy)}, workloads.calls(2, 50))["disk"]
    rows.append(["Every gate, synced to a new store", "10", rig.duration(durable.event), "", ""])
    rig.print_table(["work", "rules", "toolbooth", "peer", "times as fast"], rows)

    speeds: dict[str, list[str]] = {}
    for size in (100_000, 1_000_000):
        for name, result in workloads.results(size).items():
            seconds = race({"memory": (ours, policy)}, [result])["memory"].event
            speeds.setdefault(name, [name]).append(rig.rounded(size / seconds / 1e6))
    rig.print_table(["a result, MB/s", "100 KB", "1 MB"], speeds.values())


if __name__ == "__main__":
    main()
