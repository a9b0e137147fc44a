"""Fills a SQLite log through one `serve`, and shows what its size does to decisions, searches and memory.

    python3 bench/store/scale.py [RECORDS]      # default 10 million, which takes about 25 GB

One session gets 100,000 of the events. The rest are spread over sessions of 50.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import rig
from nodes import Client, Node
from rig import Json

POLICY = """
tools: { look: { effect: read }, pay: {}, wipe: {}, rare: { effect: read } }
rules:
  - { id: usual, action: allow, tools: [look, pay, rare] }
  - { id: never, action: deny, tools: [wipe] }
"""
BATCH = 250
LONG_SESSION = 100_000
ROUNDS = 20


def call(session: str, number: int) -> Json:
    tool = "wipe" if number % 10 == 0 else ("look", "pay")[number % 2]
    return {"tool": tool, "session": session, "principal": {"id": "agent"}, "arguments": {"n": number}}


class Log:
    def __init__(self, policy: Path, folder: Path) -> None:
        self.node = Node(policy, str(folder / "gate.db"), folder)
        self.key, self.size = self.node.key("admin", "admin"), 0
        self.client = Client(self.node, self.node.key("backend", "backend"))
        self.node.start()

    def add(self, events: list[Json]) -> None:
        answer = self.client.post("/v1/check/batch", {"events": events})
        assert answer, "the server did not answer"
        expected = ["prohibited" if event["tool"] == "wipe" else "permitted" for event in events]
        assert [verdict["reason_code"] for verdict in answer["verdicts"]] == expected
        self.size += len(events)

    def fill(self, size: int, session: Callable[[int], str]) -> None:
        while self.size < size:
            self.add([call(session(n), n) for n in range(self.size, min(size, self.size + BATCH))])

    def search(self, query: str) -> int:
        url = f"http://{self.node.address}/v1/audit?limit=50&{query}"
        with rig.browser(self.key).open(url) as response:
            return len(json.load(response)["records"])

    def cost(self, work: Callable[[], object]) -> float:
        """The server's processor time, in seconds."""
        before = rig.cpu_seconds(self.node.pid)
        work()
        return rig.cpu_seconds(self.node.pid) - before


def decision_costs(cases: list[tuple[Log, str]]) -> Iterator[float]:
    """Microseconds for each decision: the median of rounds in which the cases take turns."""

    def once(log: Log, session: str) -> float:
        return log.cost(lambda: log.add([call(session, n) for n in range(BATCH)])) / BATCH * 1e6

    rounds = [[once(log, session.format(turn)) for log, session in cases] for turn in range(ROUNDS)]
    return (sorted(costs)[ROUNDS // 2] for costs in zip(*rounds, strict=True))


def main(size: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "policy.yaml").write_text(POLICY)
        small, large = (Log(folder / "policy.yaml", folder / name) for name in ("small", "large"))
        try:
            large.add([{"tool": "rare", "session": "first"}])
            large.fill(LONG_SESSION, lambda _: "long")
            early = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            print("    records  server's memory")
            for tenth in range(1, 11):
                large.fill(size * tenth // 10, lambda n: f"s{n // 50}")
                print(f"{large.size:>11,}  {rig.megabytes(large.node.pid, 'RssAnon'):>12.1f} MB", flush=True)
            each = os.path.getsize(large.node.store) / large.size
            print(f"{each:,.0f} bytes a record, with its session's state\n")

            costs = list(decision_costs([(small, "new{}"), (large, "new{}"), (large, "long")]))
            names = ["a new log", "the large log", "its session of 100,000"]
            for name, cost in zip(names, costs, strict=True):
                print(f"a decision in {name:<24} {cost:>6.1f} us  {cost / costs[0]:.2f}x")

            print("\na page of 50 records                     found  first ms  then ms")
            for query, expected in {
                "": 50,
                "decision=denied": 50,
                "session=long": 50,
                f"session=s{LONG_SESSION // 50}": 50,
                "tool=rare": 1,
                "principal=nobody": 0,
                "tool=look&decision=denied": 0,
                f"until={early}": 50,
            }.items():
                times = []
                for _ in range(4):
                    started = time.perf_counter()
                    assert large.search(query) == expected, query
                    times.append((time.perf_counter() - started) * 1e3)
                print(f"{query or '(newest)':<40} {expected:>5}  {times[0]:>8.1f} {min(times[1:]):>8.1f}")
        finally:
            small.node.kill()
            large.node.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
