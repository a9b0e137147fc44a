"""What a decision costs in the library, beside Regorus and Cedar.

Each engine is a process on one pinned CPU. They take turns, the best round of each counts, and the run fails
unless they allow the very same calls.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import workloads
from workloads import Event

HERE = Path(__file__).parent
ROUNDS = 5


@dataclass
class Timing:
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


def race(entrants: dict[str, tuple[str, str]], events: list[Event]) -> dict[str, Timing]:
    """`entrants` has each engine's program and policy."""
    best: dict[str, Timing] = {}
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "events")
        lines.write_text(
            "".join(json.dumps(each, separators=(",", ":"), ensure_ascii=False) + "\n" for each in events)
        )
        for _ in range(ROUNDS):
            for name, (program, policy) in entrants.items():
                Path(folder, name).write_text(policy)
                loading, event, answers = subprocess.check_output(
                    [program, name, Path(folder, name), lines]
                ).split()
                known = best.setdefault(name, Timing(float(loading), float(event), answers.decode()))
                known.loading, known.event = (
                    min(known.loading, float(loading)),
                    min(known.event, float(event)),
                )
    answers_given = {timing.answers for timing in best.values()}
    if len(answers_given) != 1 or "y" not in answers_given.pop():
        sys.exit(f"the engines disagree, or allow nothing: {best}")
    return best


def row(work: str, ours: float, peer: str, theirs: float, unit: str) -> None:
    scale = {"us": 1e6, "ms": 1e3}[unit]
    times = f"{ours * scale:>8.2f} {unit}   {peer:<8}{theirs * scale:>8.2f} {unit}"
    print(f"{work:<34}{times}   {theirs / ours:.2f}x")


def main() -> None:
    ours = build("DECIDE", "bench", "--package=toolbooth", "--bench=decide", "--no-run")
    peers = build("DECIDE_PEERS", "build", "--release", "--manifest-path=peers/Cargo.toml")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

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
        row(
            f"authorization, {count:,} rules",
            best["authorization"].event,
            "Regorus",
            best["regorus"].event,
            "us",
        )
        row(f"every gate, {count:,} rules", best["memory"].event, "Cedar", best["cedar"].event, "us")
        row(f"loading {count:,} rules", best["memory"].loading, "Cedar", best["cedar"].loading, "ms")

    policy = workloads.toolbooth(workloads.rules(10))
    durable = race({"disk": (ours, policy)}, workloads.calls(2, 50))["disk"]
    print(f"{'every gate, synced to disk':<34}{durable.event * 1e6:>8.0f} us")
    for size in (100_000, 1_000_000):
        for name, result in workloads.results(size).items():
            seconds = race({"memory": (ours, policy)}, [result])["memory"].event
            print(f"{f'a result, {size // 1000:,} KB, {name}':<34}{size / seconds / 1e6:>8.1f} MB/s")


if __name__ == "__main__":
    main()
