"""What docs/operations.md tells an operator to do, with the real programs."""

import json
import shutil
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing

import postgres
import pytest
from nodes import Client, Node

POLICY = """
tools: { pay: {}, wire: {} }
rules: [{ id: all, action: allow, tools: [pay] }]
limits: [{ id: total, tools: [pay], per: global, max: 3 }]
"""


@pytest.fixture(scope="module")
def server():
    with postgres.running(fsync="off") as running:
        yield running


@pytest.fixture
def node(tmp_path):
    """Makes nodes, whose keys lie in the folder that each is named after."""
    (tmp_path / "policy.yaml").write_text(POLICY)
    made = []

    def make(store, name="keys"):
        made.append(Node(tmp_path / "policy.yaml", str(store), tmp_path / name))
        return made[-1]

    yield make
    for each in made:
        each.kill()


def pay(node):
    done = subprocess.run(node.command("check"), input='{"tool": "pay"}', capture_output=True, text=True)
    return json.loads(done.stdout)


def codes(*nodes):
    return [pay(node)["reason_code"] for node in nodes]


def test_a_dump_restores_and_is_accepted_on_the_record(server, node, tmp_path):
    gate = node(server.database())
    assert codes(gate) == ["permitted"]
    server.run(
        "pg_dump", "--format=custom", "--schema=toolbooth", "--file", str(tmp_path / "dump"), gate.store
    )
    assert codes(gate) == ["permitted"]

    server.sql(gate.store, "DROP SCHEMA toolbooth CASCADE")
    assert "is empty" in pay(gate)["reason"]
    server.run("pg_restore", "--single-transaction", "--dbname", gate.store, str(tmp_path / "dump"))
    assert "audit recover" in pay(gate)["reason"]
    gate.run("audit", "recover", "--as", "alice")
    assert codes(gate, gate, gate) == ["permitted", "permitted", "limit_exceeded"]
    verified = gate.run("audit", "verify")[0]
    assert (verified["recoveries"], verified["missed_verdicts"]) == (1, 2)


def test_a_sqlite_backup_restores_and_is_accepted_on_the_record(node, tmp_path):
    def copy(source, target):
        with (
            closing(sqlite3.connect(tmp_path / source)) as old,
            closing(sqlite3.connect(tmp_path / target)) as new,
        ):
            old.backup(new)

    gate = node(tmp_path / "gate.db")
    assert codes(gate) == ["permitted"]
    copy("gate.db", "backup.db")
    assert codes(gate) == ["permitted"]
    copy("backup.db", "gate.db")
    assert "audit recover" in pay(gate)["reason"]
    gate.run("audit", "recover", "--as", "alice")
    assert codes(gate) == ["permitted"]
    assert gate.run("audit", "verify")[0]["recoveries"] == 1


def test_a_store_moves_to_postgres_gains_a_node_and_gets_a_new_key(server, node):
    old, first = node(server.folder / "old" / "gate.db"), node(server.database())
    backend, reviewer = old.key("app", "backend"), old.key("alice", "reviewer")
    assert codes(old) == ["permitted"]
    moved = old.run("store", "migrate", "--to", first.store)[0]
    assert moved["records"] == 3 and server.password not in json.dumps(moved)
    assert codes(old) == ["guard_unavailable"]

    second = node(first.store, "second")
    second.keys.mkdir()
    shutil.copy(moved["key_file"], second.keys)
    first.start()
    second.start()
    agent = Client(first, backend)
    ticket = agent.post("/v1/check", {"tool": "wire"})["approval_id"]
    threading.Timer(0.2, Client(second, reviewer).post, [f"/v1/approvals/{ticket}/approve", {}]).start()
    agent.connection.request("GET", f"/v1/approvals/{ticket}?wait=60", headers=agent.headers)
    assert json.load(agent.connection.getresponse())["status"] == "approved"

    shutil.copy(first.run("store", "add-key")[0]["key_file"], second.keys)
    key = first.run("store", "rotate-key", "--as", "alice")[0]["public_key"]
    clients = [agent, Client(second, backend), agent]
    verdicts = [client.post("/v1/check", {"tool": "pay"}) for client in clients]
    assert [verdict["reason_code"] for verdict in verdicts] == ["permitted", "permitted", "limit_exceeded"]
    assert (
        second.run("audit", "verify", "--key", key)[0]["records"]
        == second.run("store", "status")[0]["records"]
    )


def test_a_role_needs_only_its_own_schema(server, node):
    url = server.database()
    server.sql(url, "CREATE ROLE gate LOGIN PASSWORD 'plain'; CREATE SCHEMA toolbooth AUTHORIZATION gate")
    assert codes(node(url.replace(f"postgres:{server.password}@", "gate:plain@"))) == ["permitted"]


def test_a_frozen_or_read_only_host_is_passed_over(server, node):
    url, here = server.database(), f"127.0.0.1:{server.port}"
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        hosts = f"127.0.0.1:{frozen.getsockname()[1]},{here}"
        assert codes(node(f"{url.replace(here, hosts)}?connect_timeout=1")) == ["permitted"]
    server.sql(url, f"ALTER DATABASE {url.rsplit('/', 1)[1]} SET default_transaction_read_only = on")
    assert pay(node(url.replace(here, f"{here},{here}")))["reason"].count("does not allow writes") == 2


def test_the_server_is_told_to_notice_a_node_that_vanishes(server, node):
    gate = node(server.database())
    gate.run("store", "init")
    settings = "current_setting('tcp_keepalives_idle'), current_setting('tcp_user_timeout')"
    server.sql(gate.store, f"ALTER TABLE toolbooth.records ADD seen text[] DEFAULT ARRAY[{settings}]")
    assert codes(gate) == ["permitted"]
    assert server.sql(gate.store, "SELECT seen FROM toolbooth.records") == "{15,30000}"


def test_tls_checks_the_servers_certificate_and_name(server, node):
    def certificate(name, *options):
        files = ["-keyout", server.folder / f"{name}.key", "-out", server.folder / f"{name}.pem"]
        new = [
            "-x509",
            "-nodes",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-subj",
            f"/CN={name}",
        ]
        subprocess.run(["openssl", "req", *new, *files, *options], check=True, capture_output=True)
        return server.folder / f"{name}.pem"

    url = server.database()
    assert "TLS" in pay(node(f"{url}?sslmode=require"))["reason"]
    authority, stranger = certificate("authority"), certificate("stranger")
    signed = ["-CA", authority, "-CAkey", authority.with_suffix(".key")]
    own = certificate(
        "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"
    )
    server.hand_over(own.with_suffix(".key"))
    server.hand_over(own)
    server.settings |= {"ssl": "on", "ssl_cert_file": own, "ssl_key_file": own.with_suffix(".key")}
    server.stop()
    server.start()

    assert codes(node(f"{url}?sslmode=verify-full&sslrootcert={authority}")) == ["permitted"]
    assert "UnknownIssuer" in pay(node(f"{url}?sslmode=require&sslrootcert={stranger}"))["reason"]
    misnamed = pay(
        node(f"{url.replace('127.0.0.1', 'localhost')}?hostaddr=127.0.0.1&sslrootcert={authority}")
    )
    assert "not valid for name" in misnamed["reason"] and server.password not in misnamed["reason"]
