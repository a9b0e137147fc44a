"""Replay against `check --dry-run` on the same events: speed, and memory as the log grows.

The log is written by `toolbooth check`. Each replay must find as many changes as a dry run of the new policy
has. They take turns on one pinned CPU.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rig
from rig import Json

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


def events(count: int, sessions: int) -> Iterator[Json]:
    """Conversations of ten calls one after another, or else this many that take turns throughout."""
    chance = random.Random(9)
    for number in range(count):
        session = number % sessions if sessions else number // 10
        tool = chance.choices(["get_order", "refund", "close_account"], [70, 28, 2])[0]
        arguments: Json = {"order_id": f"A{number}"}
        if tool == "refund":
            arguments |= {"amount": chance.randint(1, 110), "currency": "EUR"}
        yield {
            "session": f"s{session}",
            "principal": {"id": f"u{session % 500}"},
            "tool": tool,
            "arguments": arguments,
        }


def run(folder: Path, words: str, output: str) -> rig.Cost:
    with (folder / output).open("wb") as file:
        cost = rig.run(rig.toolbooth("--json", "--store", "log.db", *words.split()), file, cwd=folder)
    assert cost.status in rig.JUDGED, words
    return cost


def count_differences(first: Path, second: Path) -> int:
    with first.open() as old, second.open() as new:
        return sum(
            json.loads(a)["decision"] != json.loads(b)["decision"] for a, b in zip(old, new, strict=True)
        )


def measure(records: int, sessions: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "toolbooth.yaml").write_text(POLICY % 100)
        (folder / "next.yaml").write_text(POLICY % 105)
        with (folder / "events.jsonl").open("w") as file:
            file.writelines(json.dumps(event) + "\n" for event in events(records, sessions))
        run(folder, "check events.jsonl", "recorded.jsonl")
        entrants = {
            "dry run": partial(run, folder, "check --dry-run --policy next.yaml events.jsonl", "dry.jsonl"),
            "replay": partial(run, folder, "replay --policy next.yaml", "changes.jsonl"),
        }
        dry, replay = (
            min(each, key=lambda cost: cost.seconds) for each in rig.in_turn(entrants, rounds).values()
        )
        with (folder / "changes.jsonl").open() as changes:
            totals = json.loads(next(line for line in changes if line.startswith('{"events"')))
        expected = count_differences(folder / "recorded.jsonl", folder / "dry.jsonl")
        assert (totals["events"], totals["loosened"], totals["tightened"]) == (records, expected, 0), totals

    speed = [f"{records:,}", f"{dry.seconds / replay.seconds:.2f}"]
    return [*speed, f"{replay.peak_megabytes:.0f} MB", f"{dry.peak_megabytes:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--records", type=int, default=100_000, help="the larger log; the smaller has a quarter"
    )
    parser.add_argument("--sessions", type=int, default=0, help="interleave this many long sessions")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rig.pin(rig.ONE_CPU)
    rig.print_table(
        ["records", "speed against `check --dry-run`", "memory", "the dry run's"],
        (
            measure(records, options.sessions, options.rounds)
            for records in (options.records // 4, options.records)
        ),
    )


if __name__ == "__main__":
    main()
