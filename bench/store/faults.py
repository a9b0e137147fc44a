"""Runs clients against three nodes while things break, and checks the history that they saw.

    python3 bench/store/faults.py postgres|sqlite [--decisions N] [--faults N] [--volume FOLDER] [--plant]

Exits 1 if a promise was broken. The seed fixes the faults and the clients' choices, not their timing.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import postgres
from cluster import NODES, Cluster
from history import Answer, History, Json, Outage, violations
from nodes import Client

CLIENTS_PER_NODE = 4
# How long a fault lasts, in seconds.
FAULT_LENGTH = (0.1, 0.5)


class Run:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self.seed, self.history = cluster, seed, History()
        self.backend, self.reviewer = (cluster.direct.key(scope, scope) for scope in ("backend", "reviewer"))
        self.is_over = threading.Event()
        self.decided = 0
        self.allowed = 0
        self.last_approval = [0.0 for _ in NODES]
        self.slowest_recovery: dict[str, float] = {}

    def event(self, chance: random.Random) -> Json:
        """All clients contend for the same few limits, ids and approvals, which move on as the run does."""
        era = self.decided // 100 + chance.randrange(2)
        choices: list[Json] = [
            {
                "tool": "pay",
                "session": f"pay-{chance.randrange(50)}",
                "arguments": {"pot": era, "amount": chance.randint(1, 30)},
            },
            {"tool": "look", "session": f"look-{era}"},
            {"tool": "once", "session": f"once-{era // 20}", "call_id": f"{era}-{chance.randrange(10)}"},
            {"tool": "wire", "session": f"wire-{era // 20}", "arguments": {"order": era}},
        ]
        return {"principal": {"id": "agent"}, **chance.choices(choices, [4, 3, 2, 1])[0]}

    def note(self, node: int, sent: float, events: list[Json], verdicts: list[Json]) -> None:
        received = time.monotonic()
        for event, verdict in zip(events, verdicts, strict=False):
            kept = {key: verdict.get(key) for key in ("id", "decision", "reason_code", "approval_id")}
            self.history.answers.append(Answer(node, sent, received, event, kept))
            self.decided += verdict["reason_code"] != "guard_unavailable"
            if verdict["decision"] == "approved":
                self.last_approval[node] = max(self.last_approval[node], sent)

    def over_http(self, node: int, chance: random.Random) -> None:
        client = Client(self.cluster.nodes[node], self.backend)
        reviewers = [Client(each, self.reviewer) for each in self.cluster.nodes]
        while not self.is_over.is_set():
            events, sent = [self.event(chance) for _ in range(chance.randint(1, 8))], time.monotonic()
            verdicts = (client.post("/v1/check/batch", {"events": events}) or {}).get("verdicts", [])
            self.note(node, sent, events, verdicts)
            for verdict in verdicts:
                if verdict["decision"] == "requires_confirmation" and chance.random() < 0.5:
                    chance.choice(reviewers).post(f"/v1/approvals/{verdict['approval_id']}/approve", {})
            # The decisions are spread over the faults, and an outage is not filled with denials.
            if not verdicts or verdicts[0]["reason_code"] == "guard_unavailable":
                time.sleep(0.03)
            elif self.decided > self.allowed:
                time.sleep(0.1)

    def in_processes(self, chance: random.Random) -> None:
        """Short-lived processes, as hooks are, of which a third are killed at some moment."""
        while not self.is_over.wait(0.1):
            events, sent = [self.event(chance) for _ in range(4)], time.monotonic()
            pipe, command = subprocess.PIPE, self.cluster.direct.command("check")
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
                if chance.random() < 1 / 3:
                    threading.Timer(chance.uniform(0, 0.03), process.kill).start()
                output, _ = process.communicate(
                    "".join(json.dumps(event) + "\n" for event in events).encode()
                )
            # These are not behind a node's network, nor under its limits.
            verdicts = [json.loads(line) for line in output.split(b"\n")[:-1]]
            received = time.monotonic()
            pairs = zip(events, verdicts, strict=False)
            self.history.answers += [Answer(-1, sent, received, event, verdict) for event, verdict in pairs]

    def recovers(self) -> bool:
        """Whether every node approves a call that is sent from now on."""
        started = time.monotonic()
        while min(self.last_approval) < started:
            if time.monotonic() > started + postgres.PATIENCE:
                return False
            self.cluster.supervise()
            self.allowed = max(self.allowed, self.decided + 20)
            time.sleep(0.02)
        return True

    def endure(self, decisions: int, count: int, plant: bool) -> Counter[str]:
        """Each kind of fault comes as often as any other, in a seeded order."""
        cluster, chance = self.cluster, random.Random(self.seed)
        faults = (cluster.faults * count)[:count]
        chance.shuffle(faults)
        cluster.supervise()
        clients = [
            threading.Thread(target=self.over_http, args=(node, random.Random(f"{self.seed}/{node}/{each}")))
            for node in NODES
            for each in range(CLIENTS_PER_NODE)
        ]
        clients.append(threading.Thread(target=self.in_processes, args=(random.Random(self.seed),)))
        for client in clients:
            client.start()
        try:
            if plant:
                self.recovers()
                cluster.split()
            for number, fault in enumerate(faults):
                self.work_up_to(decisions * number // count)
                self.allowed = sys.maxsize
                time.sleep(chance.uniform(0.02, 0.1))
                with fault(chance.choice(NODES)) as down:
                    start = time.monotonic()
                    time.sleep(chance.uniform(*FAULT_LENGTH))
                    self.history.outages.append(Outage(down, start, time.monotonic()))
                self.allowed, name, healed = 0, fault.__name__, time.monotonic()
                if not self.recovers():
                    self.history.unrecovered.append(name)
                    break
                seconds = round(time.monotonic() - healed, 2)
                self.slowest_recovery[name] = max(seconds, self.slowest_recovery.get(name, 0))
            else:
                self.work_up_to(decisions)
        finally:
            self.is_over.set()
            for client in clients:
                client.join()
        return Counter(fault.__name__ for fault in faults)

    def work_up_to(self, decisions: int) -> None:
        self.allowed = decisions
        while self.decided < decisions:
            before = self.decided
            time.sleep(0.02)
            if self.decided == before and not self.recovers():
                raise TimeoutError("the nodes have stopped deciding")

    def log(self) -> Iterator[Json]:
        with subprocess.Popen(
            self.cluster.direct.command("audit", "export", "--reveal"), stdout=subprocess.PIPE
        ) as export:
            yield from map(json.loads, export.stdout or [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database", choices=["postgres", "sqlite"])
    parser.add_argument("--decisions", type=int, default=100_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--volume", type=Path, help="a file system of about 1 GB, to hold the store and be filled"
    )
    parser.add_argument(
        "--plant", action="store_true", help="split the store in two, which the checker must catch"
    )
    options = parser.parse_args()
    if options.volume and not options.volume.is_mount():
        parser.error("--volume is filled to the last byte, so it must be a file system of its own")
    tempfile.tempdir = options.volume and str(options.volume)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        small = {"max_wal_size": "64MB", "min_wal_size": "32MB"}
        server = stack.enter_context(postgres.running(**small)) if options.database == "postgres" else None
        cluster = Cluster(folder, server, options.volume)
        stack.callback(cluster.stop)
        run = Run(cluster, options.seed)
        faults = run.endure(options.decisions, options.faults, options.plant)
        found = list(violations(run.history, run.log()))
        checks = [
            subprocess.run(node.command("audit", "verify"), capture_output=True, text=True)
            for node in cluster.nodes
        ]
        found += [f"log does not verify: {check.stderr.strip()}" for check in checks if check.returncode]

    answers = run.history.answers
    report = {
        "answers": dict(Counter(answer.verdict["reason_code"] for answer in answers).most_common()),
        "faults": faults,
        "log": {
            key: value
            for key, value in json.loads(checks[0].stdout or "{}").items()
            if isinstance(value, int)
        },
        "slowest_recovery_seconds": run.slowest_recovery,
        "violations": Counter(violation.split(":")[0] for violation in found),
        "first_violations": found[:5],
    }
    print(json.dumps(report, indent=2))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
