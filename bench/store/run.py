"""Decisions a second on PostgreSQL, against pgbench's rate for inserting one row of a record's size.

They take turns, with the same number of clients, on one server with its default settings. The database has
half of the CPUs. Its clients have the other half: pgbench, or the node together with wrk.
"""

import argparse
import tempfile
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import postgres
import rig
from nodes import Node

# With the transactions that each of pgbench's makes. Given a time, it would count connecting too.
CLIENTS = {64: 400, 8: 2_000, 1: 5_000}
ROUNDS = 3
SECONDS = 2
SESSIONS = 1_000

POLICY = """
tools: { refund: {} }
rules:
  - { id: small, action: allow, tools: [refund], when: "arguments.amount <= 500" }
  - { id: large, action: confirm, tools: [refund], when: "arguments.amount > 900" }
"""
REQUESTS = """
wrk.method = "POST"
wrk.headers["Authorization"] = "Bearer KEY"
local count = 0
function request()
  count = count + 1
  return wrk.format(nil, nil, nil, string.format(
    '{"tool": "refund", "session": "s%d", "principal": {"id": "agent-7"}, "arguments": ' ..
    '{"order": "A%d", "amount": %d, "currency": "EUR", "region": "north", "note": "came late"}}',
    math.random(SESSIONS), count, count % 400))
end
"""
PLAIN_TABLE = "CREATE TABLE plain (id bigserial PRIMARY KEY, time timestamptz DEFAULT now(), body text)"
JOURNAL_POSITION = "SELECT pg_current_wal_insert_lsn() - '0/0'"
DATABASE_PROCESSES = "SELECT pid FROM pg_stat_activity WHERE application_name IN ('', 'toolbooth')"
SIZES = """
SELECT pg_total_relation_size('toolbooth.records') + pg_total_relation_size('toolbooth.blocks'),
       pg_total_relation_size('toolbooth.state') + pg_total_relation_size('toolbooth.sessions')
"""


class Race:
    def __init__(self, folder: Path, server: postgres.Postgres) -> None:
        self.folder, self.server, self.url = folder, server, server.database()
        (folder / "policy.yaml").write_text(POLICY)
        self.node = Node(folder / "policy.yaml", self.url, folder)
        script = REQUESTS.replace("SESSIONS", str(SESSIONS)).replace(
            "KEY", self.node.key("backend", "backend")
        )
        (folder / "requests.lua").write_text(script)
        (folder / "insert.sql").write_text("INSERT INTO plain (body) VALUES (repeat('x', 1300));\n")
        self.sql(PLAIN_TABLE)
        self.answered = self.journal_bytes = 0

    def row(self, clients: int) -> list[str]:
        used: Counter[str] = Counter()
        entrants = {"ours": partial(self.ours, clients, used), "theirs": partial(self.theirs, clients)}
        decisions, inserts = map(max, rig.in_turn(entrants, ROUNDS).values())
        each = [rig.duration(used[part] / used["decisions"] / 1e6) for part in ("node", "database")]
        return [
            str(clients),
            rig.rounded(decisions),
            rig.rounded(inserts),
            f"{decisions / inserts:.2f}",
            *each,
        ]

    def ours(self, clients: int, used: Counter[str]) -> float:
        """Adds the decisions to `used`, and the microseconds of processor time that they took."""
        used.subtract(self.microseconds())
        self.journal_bytes -= int(self.sql(JOURNAL_POSITION))
        script = self.folder / "requests.lua"
        load = rig.wrk(f"http://{self.node.address}/v1/check", clients, SECONDS, ["-s", script])
        self.journal_bytes += int(self.sql(JOURNAL_POSITION))
        used.update(self.microseconds(), decisions=load.requests)
        self.answered += load.requests
        return load.per_second

    def theirs(self, clients: int) -> float:
        options = [
            "-n",
            "-Mprepared",
            f"-c{clients}",
            f"-t{CLIENTS[clients]}",
            f"-f{self.folder / 'insert.sql'}",
        ]
        return float(rig.found(r"tps = ([\d.]+)", self.server.run("pgbench", *options, self.url)))

    def microseconds(self) -> dict[str, int]:
        database = 0.0
        for pid in self.sql(DATABASE_PROCESSES).split():
            # One may have ended meanwhile.
            with suppress(OSError):
                database += rig.cpu_seconds(int(pid))
        return {"node": round(rig.cpu_seconds(self.node.pid) * 1e6), "database": round(database * 1e6)}

    def report_on_log(self) -> None:
        verified = self.node.run("audit", "verify")[0]
        approved = int(self.sql("SELECT sum(count) FROM toolbooth.counts WHERE decision = 'approved'"))
        assert verified["missed_verdicts"] == 0 and self.answered <= approved == verified["records"] - 1, (
            verified
        )
        log, state = (int(size) / approved for size in self.sql(SIZES).split("|"))
        journal = self.journal_bytes / approved
        print(f"{approved:,} approvals verify. Bytes for each:", end=" ")
        print(f"log {log:,.0f}, session state {state:,.0f}, write-ahead log {journal:,.0f}.")

    def sql(self, statements: str) -> str:
        return self.server.sql(self.url, statements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", choices=CLIENTS, default=list(CLIENTS))
    options = parser.parse_args()
    rig.pin(rig.SERVER_CPUS)
    with tempfile.TemporaryDirectory() as scratch, postgres.running() as server:
        rig.pin(rig.CLIENT_CPUS)
        race = Race(Path(scratch), server)
        race.node.start()
        try:
            head = [
                "clients",
                "decisions a second",
                "`pgbench`",
                "ratio",
                "node's processor time",
                "database's",
            ]
            rig.print_table(head, map(race.row, options.clients))
        finally:
            race.node.kill()
        race.report_on_log()


if __name__ == "__main__":
    main()
