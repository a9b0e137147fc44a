"""Decisions a second on PostgreSQL, against pgbench's rate for inserting one row of a record's size.

They take turns, with the same number of clients, on one server with its default settings. It needs wrk.

    python3 bench/store/run.py [64] [8] [1]      # the numbers of clients
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import postgres
from nodes import Node, cpu_seconds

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
SIZES = """
SELECT pg_total_relation_size('toolbooth.records') + pg_total_relation_size('toolbooth.blocks'),
       pg_total_relation_size('toolbooth.state') + pg_total_relation_size('toolbooth.sessions')
"""


def figure(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    assert found, text
    return float(found[1])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, postgres.running() as server:
        folder, url = Path(scratch), server.database()
        (folder / "policy.yaml").write_text(POLICY)
        node = Node(folder / "policy.yaml", url, folder)
        script = REQUESTS.replace("KEY", node.key("backend", "backend")).replace("SESSIONS", str(SESSIONS))
        (folder / "requests.lua").write_text(script)
        (folder / "insert.sql").write_text("INSERT INTO plain (body) VALUES (repeat('x', 1300));\n")
        server.sql(url, PLAIN_TABLE)
        node.start()
        answered, journal = 0.0, 0
        # For each number of clients: the decisions, and the processor time of the node and of the database.
        costs = {clients: [0.0, 0.0, 0.0] for clients in CLIENTS}

        def used() -> list[float]:
            database = server.sql(
                url, "SELECT pid FROM pg_stat_activity WHERE application_name IN ('', 'toolbooth')"
            ).split()
            return [answered, cpu_seconds(node.pid), sum(cpu_seconds(int(pid)) for pid in database)]

        def ours(clients: int) -> float:
            nonlocal answered, journal
            position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
            journal -= int(server.sql(url, position))
            before = used()
            options = [
                "-t1",
                f"-c{clients}",
                f"-d{SECONDS}",
                "--timeout",
                "30",
                "-s",
                str(folder / "requests.lua"),
            ]
            report = subprocess.check_output(["wrk", *options, f"http://{node.address}/v1/check"], text=True)
            journal += int(server.sql(url, position))
            assert "Non-2xx" not in report and "Socket errors" not in report, report
            answered += figure(r"(\d+) requests in", report)
            costs[clients] = [
                cost + new - old for cost, new, old in zip(costs[clients], used(), before, strict=True)
            ]
            return figure(r"Requests/sec:\s+([\d.]+)", report)

        def theirs(clients: int) -> float:
            options = [
                "-n",
                "-Mprepared",
                f"-c{clients}",
                f"-t{CLIENTS[clients]}",
                "-f",
                str(folder / "insert.sql"),
            ]
            return figure(r"tps = ([\d.]+)", server.run("pgbench", *options, url))

        try:
            print("clients  decisions/s  pgbench/s  ratio   CPU us for a decision: node  database")
            for clients in [int(word) for word in sys.argv[1:]] or CLIENTS:
                rounds = [(ours(clients), theirs(clients)) for _ in range(ROUNDS)]
                decisions, inserts = (max(rates) for rates in zip(*rounds, strict=True))
                rates = f"{clients:>7}  {decisions:>11,.0f}  {inserts:>9,.0f}  {decisions / inserts:>5.2f}"
                count, here, there = costs[clients]
                print(f"{rates}  {here / count * 1e6:>28.0f}  {there / count * 1e6:>8.0f}")
        finally:
            node.kill()

        verified = node.run("audit", "verify")[0]
        approved = int(server.sql(url, "SELECT sum(count) FROM toolbooth.counts WHERE decision = 'approved'"))
        assert verified["missed_verdicts"] == 0 and answered <= approved == verified["records"] - 1, verified
        log, state = (int(size) / approved for size in server.sql(url, SIZES).split("|"))
        print(f"\n{approved:,} approvals verify. Bytes for each:", end=" ")
        print(f"log {log:,.0f}, session state {state:,.0f}, write-ahead log {journal / approved:,.0f}")


if __name__ == "__main__":
    main()
