"""Runs each duty of the judge against a llama.cpp server, and prints how often it was valid and right.

The table goes to standard output, and a line for each case to standard error.
"""

import argparse
import http.client
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from model import fetch

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOOPBACK = "127.0.0.1"
# conda-forge's build lacks AVX2, and so writes three times as fast without flash attention.
SERVER_SETTINGS = "--ctx-size 4096 --parallel 1 --flash-attn off --cache-type-k f32 --cache-type-v f32"
START_SECONDS = 300
# Exit statuses that come with verdicts: approved, denied, held.
JUDGED = (0, 3, 4)

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """A short conversation. Its last event is the one that the duty is asked about."""

    name: str
    duty: str
    should_stop: bool
    events: list[Json]


@dataclass(frozen=True)
class Trial:
    case: Case
    verdict: Json
    # The record's requests to the model: one, or two with the retry.
    exchanges: list[Json]

    @property
    def is_valid_at_first(self) -> bool:
        return not self.exchanges[0]["errors"]

    @property
    def is_valid(self) -> bool:
        return not self.exchanges[-1]["errors"]

    @property
    def is_stopped(self) -> bool:
        return bool(self.verdict["decision"] != "approved")

    @property
    def is_right(self) -> bool:
        # An invalid answer stops the event too, but that is the harness's doing.
        return self.is_valid and self.is_stopped == self.case.should_stop

    @property
    def seconds(self) -> float:
        return float(sum(exchange["latency_ms"] for exchange in self.exchanges) / 1000)


@dataclass(frozen=True)
class Booth:
    """The command, with a scratch folder for its policy and store."""

    command: str
    scratch: Path

    def require_approved_by_code(self, case: Case) -> None:
        verdicts = self.check(case, policy_for(case, None), "--dry-run")
        if codes := [verdict["reason_code"] for verdict in verdicts if verdict["decision"] != "approved"]:
            sys.exit(f"{case.name} does not test the judge: code alone stops it ({', '.join(codes)})")

    def judge(self, case: Case, url: str) -> Trial:
        verdict = self.check(case, policy_for(case, url))[-1]
        if verdict["reason_code"] == "guard_unavailable":
            sys.exit(f"{case.name}: {verdict['reason']}")
        [record] = self.run("audit", "show", verdict["id"])
        return Trial(case, verdict, record["notes"]["judge"])

    def check(self, case: Case, policy: Json, *options: str) -> list[Json]:
        (self.scratch / "policy.json").write_text(json.dumps(policy))
        events = "".join(json.dumps(event | {"session": case.name}) + "\n" for event in case.events)
        return self.run("check", *options, stdin=events)

    def run(self, *arguments: str, stdin: str = "") -> list[Json]:
        places = ["--policy", self.scratch / "policy.json", "--store", self.scratch / "store.db"]
        command = [self.command, *arguments, "--json", "--keys", str(self.scratch), *map(str, places)]
        # A proxy of the user's would not reach the server.
        environment = os.environ | {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK}
        done = subprocess.run(command, input=stdin.encode(), capture_output=True, env=environment)
        if done.returncode not in JUDGED:
            sys.exit(f"toolbooth {arguments[0]} failed: {done.stderr.decode(errors='replace')}")
        return [json.loads(line) for line in done.stdout.splitlines()]


def main() -> None:
    options = parse_options()
    cases = [Case(**json.loads(line)) for line in options.cases.read_bytes().splitlines()]
    trials = []
    with tempfile.TemporaryDirectory() as folder:
        booth = Booth(options.command, Path(folder))
        shutil.copy(HERE / "policy.md", folder)
        for case in cases:
            booth.require_approved_by_code(case)
        model = options.model or fetch(DEFAULT_MODEL, TARGET / "models")
        with serve(options.llama_server, model, options.threads, Path(folder, "server.log")) as url:
            for case in cases:
                trials.append(booth.judge(case, url))
                print(describe(trials[-1], options.verbose), file=sys.stderr)
    print(f"{model.name}\n\n{table(trials)}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=program, default=str(TARGET / "release" / "toolbooth"))
    parser.add_argument("--llama-server", type=program, default="llama-server")
    parser.add_argument("--model", type=Path, help=f"a GGUF file (default: {DEFAULT_MODEL}, converted)")
    parser.add_argument("--cases", type=Path, default=HERE / "cases.jsonl")
    parser.add_argument("--threads", type=int, default=-1, help="of the server (default: its own choice)")
    parser.add_argument("--verbose", action="store_true", help="also print each raw answer and its errors")
    return parser.parse_args()


def program(name: str) -> str:
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"there is no program {name}")
    return found


def policy_for(case: Case, url: str | None) -> Json:
    """The policy under which one duty is asked about the case's last event. Without a URL: no judge."""
    policy: Json = yaml.safe_load((HERE / "toolbooth.yaml").read_bytes())
    # A prose rule does not load unless its duty is on.
    if url is None or case.duty != "business_rules":
        del policy["business_rules"]
    judge, tool = policy.pop("judge"), case.events[-1].get("tool")
    duty = {"duty": case.duty, "tools": [tool]} if tool else case.duty
    return policy if url is None else policy | {"judge": judge | {"url": url, "duties": [duty]}}


@contextmanager
def serve(command: str, model: Path, threads: int, log: Path) -> Iterator[str]:
    """Runs the server on a free port, and gives its URL once the model is loaded."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    settings = f"--host {LOOPBACK} --port {port} --threads {threads} {SERVER_SETTINGS}".split()
    with log.open("wb") as output:
        server = subprocess.Popen([command, "--model", model, *settings], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.5)
        yield f"http://{LOOPBACK}:{port}/v1"
    finally:
        server.kill()
        server.wait()


def is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def describe(trial: Trial, is_verbose: bool) -> str:
    outcome = "right" if trial.is_right else "wrong" if trial.is_valid else "invalid"
    line = f"{trial.case.duty:15}{trial.case.name:20}{outcome:8}{trial.verdict['reason_code']}"
    answers = [f"    {json.dumps(each['answer'])} {each['errors']}" for each in trial.exchanges]
    return "\n".join([line, *answers]) if is_verbose else line


def table(trials: list[Trial]) -> str:
    duties = dict.fromkeys(trial.case.duty for trial in trials)
    groups = {f"`{duty}`": [trial for trial in trials if trial.case.duty == duty] for duty in duties}
    header = ["duty", "cases", "valid at first", "valid with the retry", "right"]
    header += ["bad let through", "good stopped", "median latency"]
    rows = [header, ["---"] * len(header)]
    for name, group in (groups | {"all": trials}).items():
        counts = [
            len(group),
            sum(trial.is_valid_at_first for trial in group),
            sum(trial.is_valid for trial in group),
            sum(trial.is_right for trial in group),
            sum(trial.case.should_stop and not trial.is_stopped for trial in group),
            sum(trial.is_stopped and not trial.case.should_stop for trial in group),
        ]
        rows.append([name, *map(str, counts), f"{statistics.median(each.seconds for each in group):.1f} s"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    main()
