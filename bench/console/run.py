"""The server's processor time for each page of the console, over a log and over one ten times as long.

The two servers take turns, and the best visit to each page counts.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import rig
from rig import Json

ROUNDS = 5
LONG_SESSION = 250
# Each with its path and what it must hold. `first` and `last` are held verdicts.
PAGES = {
    "Queue": ("", "Large refunds"),
    "Its live update": ("/changes", "Large refunds"),
    "Ticket": ("/tickets/{first[approval_id]}", "at most 100"),
    "Ticket after 1,000 records": ("/tickets/{last[approval_id]}", "earlier"),
    "Timeline of 1,000 records": ("/audit/{last[id]}/session", "Earlier"),
    "Record": ("/audit/{first[id]}", "at most 100"),
    "Insights": ("/insights", "BR-1"),
    "Sample: rates": ("/sample", "Rates by rule"),
    "Sample: draw": ("/sample/draw", "Decision 1 of"),
    "Audit": ("/audit", "Older"),
    "Audit: oldest session": ("/audit?session=chat-0", "chat-0"),
    "Audit: no match": ("/audit?tool=refund&decision=denied", "No record matches"),
}


class Console:
    """A server on a log of its own, and a browser that is signed in to it."""

    def __init__(self, stack: ExitStack, records: int) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        policy = folder / "toolbooth.yaml"
        policy.write_bytes(subprocess.check_output(rig.toolbooth("demo", "--show-policy")))
        booth = rig.toolbooth("--policy", policy, "--store", folder, "--json")
        self.held = fill(booth, records // 4)
        serve = [*booth, "serve", "--listen", f"{rig.LOOPBACK}:0", "--log-level", "error"]
        self.server = stack.enter_context(rig.serving(serve, stdout=subprocess.PIPE))
        link = next(
            line["sign_in"] for line in map(json.loads, self.server.stdout or []) if "sign_in" in line
        )
        self.browser = rig.browser()
        self.url = self.browser.open(link).url
        # The first visit starts the log's verification, whose time is no page's.
        self.visit(*PAGES["Audit"])
        self.wait_until_idle()

    def visit(self, path: str, expected: str) -> float:
        before = rig.cpu_seconds(self.server.pid)
        page = (
            self.browser.open(self.url + path.format(first=self.held[0], last=self.held[-1])).read().decode()
        )
        assert expected in page, f"{path} lacks {expected!r}"
        return rig.cpu_seconds(self.server.pid) - before

    def wait_until_idle(self) -> None:
        before = 0.0
        while (now := rig.cpu_seconds(self.server.pid)) - before > 0.01:
            before = now
            time.sleep(0.3)


def conversation(number: int, session: str, is_held: bool) -> Iterator[Json]:
    """Four events, which end with a refund."""
    who = {"session": session, "principal": {"id": f"support-{len(session) % 3}", "role": "support"}}
    order = f"A{number}"
    content = {"status": "delivered", "email": f"buyer{number}@mail.example", "note": "Ring twice."}
    yield who | {"type": "input", "text": f"Please refund order {order}."}
    yield who | {"tool": "get_order", "arguments": {"order": order}}
    yield who | {"type": "result", "tool": "get_order", "content": content}
    yield who | {"tool": "refund", "arguments": {"order": order, "amount": 250 if is_held else 20}}


def fill(booth: list[str], conversations: int) -> list[Json]:
    """Writes the log, and returns the verdicts that were held: one in 200. The last is of a long session."""

    def events() -> Iterator[Json]:
        for number in range(conversations):
            session = "long" if number >= conversations - LONG_SESSION else f"chat-{number}"
            yield from conversation(number, session, number % 50 == 49)

    done = subprocess.run([*booth, "check"], input=rig.json_lines(events()).encode(), stdout=subprocess.PIPE)
    assert done.returncode in rig.JUDGED
    return [json.loads(line) for line in done.stdout.splitlines() if b'"approval_id"' in line]


def row(name: str, consoles: list[Console]) -> list[str]:
    visits = rig.in_turn({console: partial(console.visit, *PAGES[name]) for console in consoles}, ROUNDS)
    usual, large = map(min, visits.values())
    return [name, rig.duration(usual), rig.duration(large), f"{large / usual:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000, help="of the smaller log")
    records = parser.parse_args().records
    with ExitStack() as stack:
        consoles = [Console(stack, records), Console(stack, records * 10)]
        head = ["page", f"{records:,} records", "ten times as many", "growth"]
        rig.print_table(head, (row(name, consoles) for name in PAGES))


if __name__ == "__main__":
    main()
