"""Times the console's pages over a large log and a long queue.

Usage: python bench/console/run.py [CONVERSATIONS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TOOLBOOTH = os.environ.get("TOOLBOOTH", "target/release/toolbooth")
RUNS = 5
LONG_SESSION = 250


def conversation(number: int, session: str, is_held: bool) -> Iterator[dict[str, Any]]:
    """Four events, which end with a refund."""
    who = {"session": session, "principal": {"id": f"support-{len(session) % 3}", "role": "support"}}
    order = f"A{number}"
    content = {"status": "delivered", "email": f"buyer{number}@mail.example", "note": "Ring twice."}
    yield who | {"type": "input", "text": f"Please refund order {order}."}
    yield who | {"tool": "get_order", "arguments": {"order": order}}
    yield who | {"type": "result", "tool": "get_order", "content": content}
    yield who | {"tool": "refund", "arguments": {"order": order, "amount": 250 if is_held else 20}}


def fill(command: list[str], events: Path, conversations: int) -> list[dict[str, Any]]:
    """Writes the log, and returns the verdicts that were held. The last is of a long session."""
    with events.open("w") as file:
        for number in range(conversations):
            session = "long" if number >= conversations - LONG_SESSION else f"chat-{number}"
            file.writelines(
                json.dumps(event) + "\n" for event in conversation(number, session, number % 50 == 49)
            )
    verdicts = subprocess.run([*command, "check", str(events)], capture_output=True, check=False).stdout
    return [json.loads(line) for line in verdicts.splitlines() if b'"approval_id"' in line]


def time_pages(link: str, held: list[dict[str, Any]]) -> None:
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    console = browser.open(link).url
    pages = [
        ("queue", "", "Large refunds"),
        ("live update", "/changes", "Large refunds"),
        ("ticket", f"/tickets/{held[0]['approval_id']}", "at most 100"),
        ("ticket after 1,000 records", f"/tickets/{held[-1]['approval_id']}", "earlier"),
        ("timeline of 1,000 records", f"/audit/{held[-1]['id']}/session", "Earlier"),
        ("record", f"/audit/{held[0]['id']}", "at most 100"),
        ("insights", "/insights", "BR-1"),
        ("sample: rates", "/sample", "Rates by rule"),
        ("sample: draw", "/sample/draw", "Decision 1 of"),
        # The first visit starts the log's verification, which runs beside the rest.
        ("audit", "/audit", "Older"),
        ("audit: oldest session", "/audit?session=chat-0", "chat-0"),
        ("audit: no match", "/audit?tool=refund&decision=denied", "No record matches"),
    ]
    print(f"{'page':<28}{'median ms':>10}{'KB':>7}")
    for name, path, expected in pages:
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            page = browser.open(console + path).read().decode()
            times.append(time.perf_counter() - start)
            assert expected in page, f"{name} lacks {expected!r}"
        print(f"{name:<28}{statistics.median(times) * 1000:>10.1f}{len(page) / 1000:>7.0f}")


def main() -> None:
    conversations = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    with tempfile.TemporaryDirectory() as scratch:
        policy = Path(scratch, "toolbooth.yaml")
        policy.write_bytes(subprocess.check_output([TOOLBOOTH, "demo", "--show-policy"]))
        command = [TOOLBOOTH, "--policy", str(policy), "--store", scratch, "--json"]
        held = fill(command, Path(scratch, "events.jsonl"), conversations)
        print(f"{conversations * 4:,} records, {len(held):,} waiting tickets")
        serve = [*command, "serve", "--listen", "127.0.0.1:0", "--log-level", "error"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
            try:
                lines = map(json.loads, server.stdout or [])
                time_pages(next(line["sign_in"] for line in lines if "sign_in" in line), held)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
