"""Starting, reloading, staying within bounds, and stopping."""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
from served import PATIENCE, eventually
from shop import ANA, POLICY, READ, check, refund

INCLUDING = """
tools: { refund: {} }
rules: [{ id: all, action: allow, tools: [refund] }]
business_rules: [{ include: rules.json }]
"""


def connect(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), PATIENCE)


def begin_check(server, key, length):
    """A connection on which the service is waiting for an event's body."""
    connection = connect(server)
    head = f"Authorization: Bearer {key}\r\nContent-Length: {length}\r\nExpect: 100-continue"
    connection.sendall(f"POST /v1/check HTTP/1.1\r\nHost: a\r\n{head}\r\n\r\n".encode())
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    return connection


def test_a_broken_policy_leaves_the_last_good_one_in_force(serve):
    server = serve(POLICY)
    backend, auditor = server.as_("backend"), server.as_("auditor")
    server.policy.write_text(POLICY.replace("action: deny", "acton: deny"))
    eventually(lambda: "acton" in (auditor.get("/v1/policy").json()["error"] or ""))
    assert eventually(lambda: server.logged("the last good one stays in force"))[0]["level"] == "ERROR"
    assert check(backend, {"tool": "wipe"}, principal=ANA)["reason_code"] == "prohibited"
    assert "toolbooth_policy_stale 1" in auditor.get("/metrics").text

    server.policy.unlink()
    eventually(lambda: "cannot read" in auditor.get("/v1/policy").json()["error"])
    server.policy.write_text(POLICY.replace("version: one", "version: two"))
    eventually(lambda: auditor.get("/v1/audit", params={"action": "policy_reloaded"}).json()["records"])
    assert check(backend)["policy_version"] == "two" and auditor.get("/v1/policy").json()["error"] is None
    assert "toolbooth_policy_stale 0" in auditor.get("/metrics").text


def test_an_included_file_is_followed_through_a_swapped_link(serve, tmp_path):
    def include(most):
        rule = {"rule_id": "R", "rule_description": "Small", "field_path": "amount", "operator": "less_than"}
        (tmp_path / f"{most}.json").write_text(json.dumps([rule | {"value": most}]))
        os.utime(tmp_path / f"{most}.json", (0, 0))
        (tmp_path / "next").symlink_to(f"{most}.json")
        (tmp_path / "next").rename(tmp_path / "rules.json")

    include(90)
    (tmp_path / "policy.yaml").write_text(INCLUDING)
    backend = serve(tmp_path / "policy.yaml").as_("backend")
    assert check(backend, refund(50))["decision"] == "approved"
    include(10)
    eventually(lambda: check(backend, refund(50))["reason_code"] == "business_rule")


def test_an_outage_denies_and_ends_by_itself(serve):
    server = serve(POLICY)
    agent, monitor = server.as_("agent", "--role", "support"), server.as_("monitor")
    check(agent)
    monitor.get("/metrics").raise_for_status()
    # Every write then fails, as on a full disk.
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    verdict = check(agent)
    assert (verdict["reason_code"], verdict["reason"]) == ("guard_unavailable", verdict["message"])
    assert [monitor.get(route).status_code for route in ("/health", "/ready")] == [200, 503]
    assert "toolbooth_store_up 0" in monitor.get("/metrics").text
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: monitor.get("/ready").is_success)
    assert check(agent)["decision"] == "approved"


def test_stopping_finishes_what_has_begun(serve):
    server = serve(POLICY)
    key, event = server.key("shop", "backend"), json.dumps(READ | {"principal": ANA}).encode()
    id = check(server.client(key), refund(), principal=ANA)["approval_id"]
    with begin_check(server, key, len(event)) as begun, connect(server) as waiting, connect(server) as idle:
        head = f"HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n\r\n"
        waiting.sendall(f"GET /health {head}GET /v1/approvals/{id}?wait=300 {head}".encode())
        assert b"200 OK" in waiting.recv(50)
        # One more request gives the second of those the time to begin.
        check(server.client(key))
        server.process.terminate()
        assert b'"status":"pending"' in waiting.makefile("rb").read() and idle.recv(1) == b""
        eventually(lambda: server.logged("draining"))
        with pytest.raises(ConnectionRefusedError):
            connect(server)
        begun.sendall(event)
        verdict = json.loads(begun.makefile("rb").read().split(b"\r\n\r\n")[1])
    assert server.process.wait(PATIENCE) == 0
    assert server.run("audit", "show", verdict["id"])[0]["decision"] == "approved"


def test_stopping_does_not_wait_for_ever(serve):
    server = serve(POLICY, "--drain", "50ms")
    with begin_check(server, server.key("shop", "backend"), 10):
        assert server.stop() == 0
    assert server.logged("stopping with requests unanswered")


def test_a_body_is_bounded_however_it_is_sent(serve):
    backend = serve(POLICY, "--max-body", "1000").as_("backend")
    event = json.dumps(READ | {"principal": ANA}).encode()
    assert backend.post("/v1/check", content=event.ljust(1000)).json()["decision"] == "approved"
    for content in (event.ljust(1001), iter([event, b" " * 1000])):
        assert backend.post("/v1/check", content=content).json()["error"]["code"] == "too_large"


def test_bodies_are_bounded_together(serve):
    server = serve(POLICY, "--max-body", str(16 << 20))
    key = server.key("shop", "backend")
    backend = server.client(key)
    with contextlib.ExitStack() as stack:
        unfinished = [stack.enter_context(begin_check(server, key, 16 << 20)) for _ in range(5)]
        for connection in unfinished:
            with contextlib.suppress(ConnectionError):
                connection.sendall(b" " * (15 << 20))
        assert select.select(unfinished, [], [], PATIENCE)[0]
        assert 'route="/v1/check",status="503"' in server.as_("monitor").get("/metrics").text
        assert check(backend, principal=ANA)["decision"] == "approved"
    assert backend.post("/v1/check", content=b" " * (3 << 20)).status_code == 200


def test_connections_past_the_limit_wait_their_turn(serve):
    server = serve(POLICY, "--max-connections", "1")
    with ThreadPoolExecutor() as pool, begin_check(server, server.key("shop", "backend"), 10) as first:
        second = pool.submit(server.client().get, "/health")
        with pytest.raises(TimeoutError):
            second.result(0.3)
        first.close()
        assert second.result().status_code == 200


def test_a_key_past_its_share_is_refused_and_others_are_not(serve):
    server = serve(POLICY, "--max-key-requests", "1")
    key = server.key("shop", "backend")
    with begin_check(server, key, 10):
        refused = server.client(key).post("/v1/check", json=READ)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert "in progress" in refused.json()["error"]["message"]
        assert check(server.as_("backend"), principal=ANA)["decision"] == "approved"
    client = server.client(key)
    eventually(lambda: client.post("/v1/check", json=READ).is_success)

    client = serve(POLICY, "--max-key-rate", "1").as_("backend")
    eventually(lambda: "1 requests a second" in client.post("/v1/check", json=READ).text)


def test_variables_are_read_as_compose_files_write_them(serve):
    env = {"TOOLBOOTH_NO_CONSOLE": "1", "TOOLBOOTH_NO_SIGN_IN_LINK": "", "TOOLBOOTH_SLACK_URL": ""}
    assert serve(POLICY, env=env).client().get("/console").status_code == 404


def test_https_with_a_certificate_that_is_renewed(serve, tmp_path):
    def issue():
        subject = ["-subj", "/CN=toolbooth", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        command = ["openssl", "req", "-x509", *key, *subject, "-out", "cert.pem"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return ssl.create_default_context(cafile=tmp_path / "cert.pem")

    def is_served(trust):
        try:
            return server.client(verify=trust).get("/health").is_success
        except httpx.ConnectError:
            return False

    old = issue()
    server = serve(POLICY, "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")
    new = issue()
    assert server.url.startswith("https://") and is_served(old) and not is_served(new)
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: is_served(new))


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["--tls-cert", "none.pem", "--tls-key", "none.pem"], 2, "cannot read a certificate from none.pem"),
        (["--oidc-issuer", "http://id.example", "--oidc-audience", "a"], 2, "must be https"),
        (["--webhook-url", "http://127.0.0.1:1"], 2, "--webhook-secret"),
        (["--webhook-url", "http://127.0.0.1:1", "--webhook-secret", "short"], 2, "at least 24 bytes"),
        (["--slack-url", "hooks/abc"], 2, "https://"),
        (["--public-url", "booth.example"], 2, "https://"),
        (None, 1, "cannot listen on"),
    ],
)
def test_what_cannot_work_stops_the_start(running, flags, status, said):
    listen = ["--listen", "127.0.0.1:0" if flags else running.url.removeprefix("http://")]
    command = running.command("serve", *listen, *flags or [])
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=running.env)
    assert (done.returncode, done.stdout) == (status, "") and said in done.stderr


@pytest.fixture(scope="module")
def running(serve_module):
    return serve_module(POLICY)


def test_a_log_that_nobody_reads_holds_up_no_verdict(running):
    command = running.command("serve", "--listen", "127.0.0.1:0")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=running.env
    ) as process:
        try:
            url = json.loads(process.stdout.readline())["listening"]
            backend = running.as_("backend")
            # Their lines are several times what a pipe holds.
            for _ in range(2):
                backend.post(f"{url}/v1/check/batch", json={"events": [7] * 1000}).raise_for_status()
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0
