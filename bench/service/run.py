"""Loads /v1/check and /health of one server in turn with wrk, and prints their ratio and the server's memory.

The durable log is on. The server and wrk each have half of the CPUs. The store lies in the temporary folder,
so set TMPDIR to measure another disk.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import rig

POLICY = rig.ROOT / "tests/cases/support.policy.yaml"
SESSIONS = 1000
# One call in ten is denied, and so is logged as well as recorded.
SCRIPT = """
local requests, last = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("POST", nil, nil, line) end
end
function request()
  last = last % #requests + 1
  return requests[last]
end
"""


class Round(NamedTuple):
    load: rig.Load
    cpu_seconds: float


def events() -> str:
    def call(number: int) -> dict[str, object]:
        return {
            "session": f"chat-{number}",
            "principal": {"id": f"user-{number % 100}", "role": "support"},
            "tool": "get_order" if number % 10 else "get_admin_log",
            "arguments": {"order_id": f"A{number}"},
        }

    return "".join(json.dumps(call(number)) + "\n" for number in range(SESSIONS))


def check_answers(metrics: str, answered: int, recorded: int) -> None:
    pattern = r'toolbooth_verdicts_total\{.*reason_code="(\w+)"\} (\d+)'
    counts = {code: int(count) for code, count in re.findall(pattern, metrics)}
    total = sum(counts.values())
    if set(counts) != {"permitted", "prohibited"} or abs(counts["prohibited"] / total - 0.1) > 0.01:
        raise SystemExit(f"wrong verdicts: {counts}")
    if not answered <= total <= recorded:
        raise SystemExit(f"{answered} answers, {total} verdicts and {recorded} records")


def row(route: str, rounds: list[Round], health: list[Round]) -> list[str]:
    middle = sorted((each.load for each in rounds), key=lambda load: load.per_second)[len(rounds) // 2]
    pairs = zip(rounds, health, strict=True)
    share = statistics.median(own.load.per_second / other.load.per_second for own, other in pairs)
    each = sum(one.cpu_seconds for one in rounds) / sum(one.load.requests for one in rounds)
    rates = [rig.rounded(middle.per_second), f"{share:.0%}"]
    return [f"`{route}`", *rates, rig.duration(each), f"{middle.median}, {middle.slowest_percent}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4, help="of each load")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=64)
    options = parser.parse_args()

    def load(route: str, *settings: rig.Word) -> Round:
        before = rig.cpu_seconds(server.pid)
        seen = rig.wrk(url + route, options.connections, options.seconds, settings)
        return Round(seen, rig.cpu_seconds(server.pid) - before)

    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), rig.free_port()
        url = f"http://{rig.LOOPBACK}:{port}"
        (folder / "events").write_text(events())
        (folder / "check.lua").write_text(SCRIPT)
        booth = rig.toolbooth("--policy", POLICY, "--store", folder / "store.db", "--json")
        backend, monitor = rig.create_key(booth, "backend"), rig.create_key(booth, "monitor")
        script: list[rig.Word] = ["-s", folder / "check.lua", "--", folder / "events"]
        with rig.serving([*booth, "serve", "--listen", str(port)], rig.listens(port)) as server:
            loads = {
                "/health": partial(load, "/health"),
                "/v1/check": partial(load, "/v1/check", "-H", f"Authorization: Bearer {backend}", *script),
            }
            rounds = rig.in_turn(loads, options.rounds)
            peak = rig.megabytes(server.pid, "VmHWM")
            metrics = rig.browser(monitor).open(f"{url}/metrics").read().decode()
        recorded = json.loads(subprocess.check_output([*booth, "audit", "verify"]))["records"]
    check_answers(metrics, sum(each.load.requests for each in rounds["/v1/check"]), recorded)

    rig.print_table(
        ["route", "requests a second", "of `/health`", "processor time for each", "latency: median, 99%"],
        (row(route, each, rounds["/health"]) for route, each in rounds.items()),
    )
    print(f"The server peaks at {peak:.0f} MB. Its {recorded:,} records verify.")


if __name__ == "__main__":
    main()
