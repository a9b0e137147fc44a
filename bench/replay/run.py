"""Replay against `check --dry-run` on the same events: speed, and memory as the log grows.

    python3 bench/replay/run.py [--records 1000000] [--sessions 0] [--rounds 3]

The log is written by `toolbooth check`. Each replay must find as many changes as a dry run of the new policy
has.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TOOLBOOTH = Path(os.environ.get("TOOLBOOTH", ROOT / "target/release/toolbooth")).resolve()
POLICY = """
tools:
  get_order: { effect: read, trusted: true }
  refund: { trusted: true }
  close_account: { effect: destructive }
rules:
  - { id: reads, action: allow, tools: [get_order] }
  - { id: refunds, action: allow, tools: [refund], when: arguments.amount <= %d }
  - { id: closing, action: deny, tools: [close_account] }
business_rules:
  - { rule_id: currency, tools: [refund], field_path: currency, operator: in_list, value: [EUR, USD] }
limits:
  - { id: daily, tools: [refund], window: 24h, sum: amount, max: 1000000000 }
"""


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def events(count: int, sessions: int) -> Iterator[dict[str, Any]]:
    """Conversations of ten calls one after another, or else this many that take turns throughout."""
    chance = random.Random(9)
    for number in range(count):
        session = number % sessions if sessions else number // 10
        tool = chance.choices(["get_order", "refund", "close_account"], [70, 28, 2])[0]
        arguments: dict[str, Any] = {"order_id": f"A{number}"}
        if tool == "refund":
            arguments |= {"amount": chance.randint(1, 110), "currency": "EUR"}
        yield {
            "session": f"s{session}",
            "principal": {"id": f"u{session % 500}"},
            "tool": tool,
            "arguments": arguments,
        }


def run(folder: Path, *words: str, out: str) -> Measured:
    with (folder / out).open("wb") as file:
        start = time.perf_counter()
        process = subprocess.Popen(
            [TOOLBOOTH, "--json", "--store", "log.db", *words], cwd=folder, stdout=file
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 3, 4), words
    return Measured(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def count_differences(first: Path, second: Path) -> int:
    with first.open() as old, second.open() as new:
        return sum(
            json.loads(a)["decision"] != json.loads(b)["decision"] for a, b in zip(old, new, strict=True)
        )


def measure(records: int, sessions: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "toolbooth.yaml").write_text(POLICY % 100)
        (folder / "next.yaml").write_text(POLICY % 105)
        with (folder / "events.jsonl").open("w") as file:
            file.writelines(json.dumps(event) + "\n" for event in events(records, sessions))
        run(folder, "check", "events.jsonl", out="recorded.jsonl")
        dry, replay = [], []
        for _ in range(rounds):
            dry.append(
                run(folder, "check", "--dry-run", "--policy", "next.yaml", "events.jsonl", out="dry.jsonl")
            )
            replay.append(run(folder, "replay", "--policy", "next.yaml", out="changes.jsonl"))
        with (folder / "changes.jsonl").open() as changes:
            totals = json.loads(next(line for line in changes if line.startswith('{"events"')))
        expected = count_differences(folder / "recorded.jsonl", folder / "dry.jsonl")
        assert (totals["events"], totals["loosened"], totals["tightened"]) == (records, expected, 0), totals

    ours, theirs = min(replay), min(dry)
    print(
        f"{records:>9,}  {expected:>7,}  {records / theirs.seconds:>9,.0f}  {records / ours.seconds:>9,.0f}"
        f"  {theirs.seconds / ours.seconds:>5.2f}  {theirs.cpu_seconds / ours.cpu_seconds:>6.2f}"
        f"  {theirs.megabytes:>10.0f}  {ours.megabytes:>9.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--records", type=int, default=200_000, help="the larger log; the smaller has a quarter"
    )
    parser.add_argument("--sessions", type=int, default=0, help="interleave this many long sessions")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("  records  changes  dry run/s   replay/s  ratio  by CPU  dry run MB  replay MB")
    for records in (options.records // 4, options.records):
        measure(records, options.sessions, options.rounds)


if __name__ == "__main__":
    main()
