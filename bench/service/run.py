"""Loads /v1/check and /health of one server in turn with wrk, and prints their ratio and the server's memory.

The durable log is on. Needs Linux, `wrk`, and a release build (or the path of one in TOOLBOOTH).
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLBOOTH = os.environ.get("TOOLBOOTH", str(ROOT / "target/release/toolbooth"))
POLICY = ROOT / "tests/cases/support.policy.yaml"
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


@dataclass
class Load:
    requests: int
    per_second: float
    median: str
    slowest: str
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


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if not match:
        raise SystemExit(f"nothing like {pattern} in:\n{text}")
    return match[1]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def load(pid: int, command: list[str]) -> Load:
    before = cpu_seconds(pid)
    said = subprocess.check_output(command, text=True)
    if "Non-2xx" in said or "Socket errors" in said:
        raise SystemExit(f"requests failed:\n{said}")
    return Load(
        requests=int(found(r"(\d+) requests in", said)),
        per_second=float(found(r"Requests/sec:\s+(\S+)", said)),
        median=found(r" 50%\s+(\S+)", said),
        slowest=found(r" 99%\s+(\S+)", said),
        cpu_seconds=cpu_seconds(pid) - before,
    )


def check_answers(metrics: str, answered: int, recorded: int) -> None:
    pattern = r'toolbooth_verdicts_total\{.*reason_code="(\w+)"\} (\d+)'
    counts = {code: int(count) for code, count in re.findall(pattern, metrics)}
    total = sum(counts.values())
    if set(counts) != {"permitted", "prohibited"} or abs(counts["prohibited"] / total - 0.1) > 0.01:
        raise SystemExit(f"wrong verdicts: {counts}")
    if not answered <= total <= recorded:
        raise SystemExit(f"{answered} answers, {total} verdicts and {recorded} records")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4, help="of each load")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--folder", help="where the store is put; it should be on a real disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        (folder / "events").write_text(events())
        (folder / "check.lua").write_text(SCRIPT)
        toolbooth = [TOOLBOOTH, "--policy", str(POLICY), "--store", str(folder / "store.db"), "--json"]

        def bearer(scope: str) -> str:
            made = subprocess.check_output([*toolbooth, "keys", "create", scope, "--scope", scope])
            return f"Bearer {json.loads(made)['key']}"

        backend, monitor = bearer("backend"), bearer("monitor")
        serve = [*toolbooth, "serve", "--listen", "127.0.0.1:0"]
        with (
            open(folder / "log", "wb") as log,
            subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=log) as server,
        ):
            try:
                assert server.stdout
                url = json.loads(server.stdout.readline())["listening"]
                wrk = ["wrk", "-t1", f"-c{options.connections}", f"-d{options.seconds}s", "--latency"]
                wrk += ["--timeout", "30s"]
                script = ["-H", f"Authorization: {backend}", "-s", str(folder / "check.lua")]
                commands = {
                    "/health": [*wrk, f"{url}/health"],
                    "/v1/check": [*wrk, *script, f"{url}/v1/check", "--", str(folder / "events")],
                }
                rounds = [
                    {route: load(server.pid, command) for route, command in commands.items()}
                    for _ in range(options.rounds)
                ]
                peak = int(found(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{server.pid}/status").read_text()))
                asking = urllib.request.Request(f"{url}/metrics", headers={"Authorization": monitor})
                metrics = (
                    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asking).read().decode()
                )
            finally:
                server.terminate()
        recorded = json.loads(subprocess.check_output([*toolbooth, "audit", "verify"]))["records"]
    check_answers(metrics, sum(each["/v1/check"].requests for each in rounds), recorded)

    print(f"{'route':<12}{'requests/s':>12}{'median':>10}{'99%':>10}{'CPU µs each':>13}")
    for route in commands:
        loads = sorted((each[route] for each in rounds), key=lambda each: each.per_second)
        middle = loads[len(loads) // 2]
        cpu = 1e6 * sum(each.cpu_seconds for each in loads) / sum(each.requests for each in loads)
        print(f"{route:<12}{middle.per_second:>12,.0f}{middle.median:>10}{middle.slowest:>10}{cpu:>13.1f}")
    ratio = statistics.median(each["/v1/check"].per_second / each["/health"].per_second for each in rounds)
    print(f"check / health: {ratio:.0%} (target: at least 30%)")
    print(f"peak memory: {peak * 1024 / 1e6:.0f} MB (target: under 100 MB)")
    print(f"{recorded:,} records verify")


if __name__ == "__main__":
    main()
