"""Runs each duty of the judge against a llama.cpp server, and prints how often it was valid and right.

The table goes to standard output, and a line for each case to standard error.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import rig
import yaml
from model import fetch
from rig import LOOPBACK, Json

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# conda-forge's build lacks AVX2, and so writes three times as fast without flash attention.
SERVER_SETTINGS = "--ctx-size 4096 --parallel 1 --flash-attn off --cache-type-k f32 --cache-type-v f32"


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
        policy, store = self.scratch / "policy.json", self.scratch / "store.db"
        command = rig.toolbooth(
            *arguments, "--json", "--keys", self.scratch, "--policy", policy, "--store", store
        )
        # A proxy of the user's would not reach the server.
        environment = os.environ | {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK}
        done = subprocess.run(command, input=stdin.encode(), capture_output=True, env=environment)
        if done.returncode not in rig.JUDGED:
            sys.exit(f"toolbooth {arguments[0]} failed: {done.stderr.decode(errors='replace')}")
        return [json.loads(line) for line in done.stdout.splitlines()]


def main() -> None:
    options = parse_options()
    cases = [Case(**json.loads(line)) for line in options.cases.read_bytes().splitlines()]
    trials = []
    with tempfile.TemporaryDirectory() as folder:
        booth = Booth(Path(folder))
        shutil.copy(HERE / "policy.md", folder)
        for case in cases:
            booth.require_approved_by_code(case)
        model = options.model or fetch(DEFAULT_MODEL, TARGET / "models")
        with serve(options.llama_server, model, options.threads) as url:
            for case in cases:
                trials.append(booth.judge(case, url))
                print(describe(trials[-1], options.verbose), file=sys.stderr)
    print(model.name, end="\n\n")
    print_table(trials)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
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
def serve(command: str, model: Path, threads: int) -> Iterator[str]:
    """Runs the server on a free port, and gives its URL once the model is loaded."""
    port = rig.free_port()
    url = f"http://{LOOPBACK}:{port}"

    def is_loaded() -> bool:
        with suppress(OSError), rig.browser().open(f"{url}/health", timeout=5):
            return True
        return False

    settings = f"--host {LOOPBACK} --port {port} --threads {threads} {SERVER_SETTINGS}".split()
    with rig.running([command, "--model", str(model), *settings], is_loaded):
        yield f"{url}/v1"


def describe(trial: Trial, is_verbose: bool) -> str:
    outcome = "right" if trial.is_right else "wrong" if trial.is_valid else "invalid"
    line = f"{trial.case.duty:15}{trial.case.name:20}{outcome:8}{trial.verdict['reason_code']}"
    answers = [f"    {json.dumps(each['answer'])} {each['errors']}" for each in trial.exchanges]
    return "\n".join([line, *answers]) if is_verbose else line


def print_table(trials: list[Trial]) -> None:
    duties = dict.fromkeys(trial.case.duty for trial in trials)
    groups = {f"`{duty}`": [trial for trial in trials if trial.case.duty == duty] for duty in duties}
    header = ["duty", "cases", "valid at first", "valid with the retry", "right"]
    header += ["bad let through", "good stopped", "median latency"]
    rows = []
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
    rig.print_table(header, rows)


if __name__ == "__main__":
    main()
