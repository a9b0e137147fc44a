"""`toolbooth mcp --url`, before an HTTP server that does what each test tells it."""

import contextlib
import http.server
import json
import subprocess
import threading

import pytest
from harness import ALLOW_ALL, CARD, LEGACY, MODERN_META, PATIENCE, Wire, passed, says, tool
from served import eventually

INTERNAL_ERROR = -32603
ROUTED = tool("route", inputSchema={"properties": {"to": {"type": "string", "x-mcp-header": "To"}}})


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        self.message = json.loads(self.rfile.read(length) or "{}")
        method = self.message.get("method", self.command)
        self.server.requests.append((method, self.headers, self.message))
        if method in self.server.handlers:
            self.server.handlers[method](self)
        elif method == "initialize":
            session = f"s{len(self.server.seen('initialize'))}"
            self.answer({"result": {"protocolVersion": LEGACY}}, {"Mcp-Session-Id": session})
        elif method == "tools/list":
            self.answer({"result": {"tools": [ROUTED, tool("bad", inputSchema={"x-mcp-header": "A"})]}})
        elif "id" in self.message:
            self.answer(says("done"))
        else:
            self.begin(405 if method == "GET" else 202)

    do_GET = do_DELETE = do_POST

    def begin(self, status, kind="application/json", headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, outcome, headers=None):
        self.begin(200, headers=headers)
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": self.message["id"], **outcome}).encode())

    def stream(self, *events):
        self.begin(200, "text/event-stream")
        self.wfile.write("".join(f"{event}\r\n\r\n" for event in events).encode())

    def log_message(self, *_):
        pass


def data(**message):
    return f"data: {json.dumps({'jsonrpc': '2.0', **message})}"


@pytest.fixture
def upstream():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.handlers = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        server.seen = lambda method: [headers for each, headers, _ in server.requests if each == method]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def wire(booth, upstream, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "ours")
    options = ["--url", upstream.url + "?key=hush", "--header", "Authorization: Bearer ${CRM_TOKEN}"]
    with contextlib.closing(Wire(booth, ALLOW_ALL, None, options)) as wire:
        yield wire


def greet(wire):
    wire.request("initialize", protocolVersion=LEGACY)
    wire.send(method="notifications/initialized")


def test_a_session_is_kept_begun_anew_when_it_is_lost_and_ended(wire, upstream):
    greet(wire)
    passed(wire.call("route"))
    upstream.handlers["tools/call"] = lambda request: (
        request.begin(404) if request.headers["Mcp-Session-Id"] == "s1" else request.answer(says("again"))
    )
    assert passed(wire.call("route")) == "again"
    assert wire.close() == 0
    calls = upstream.seen("tools/call")
    assert [each["Mcp-Session-Id"] for each in calls + upstream.seen("DELETE")] == ["s1", "s1", "s2", "s2"]
    assert {each["MCP-Protocol-Version"] for each in calls} == {LEGACY}
    assert {headers["Authorization"] for _, headers, _ in upstream.requests} == {"Bearer ours"}


def test_a_stateless_request_gets_the_headers_of_what_was_approved(wire, upstream):
    assert [each["name"] for each in wire.request("tools/list", _meta=MODERN_META)["result"]["tools"]] == [
        "route"
    ]
    passed(
        wire.call("route", {"to": "a\r\nX-Admin: 1", "_justification": "The user asked."}, _meta=MODERN_META)
    )
    [headers] = upstream.seen("tools/call")
    assert (headers["Mcp-Method"], headers["Mcp-Name"], headers["X-Admin"]) == ("tools/call", "route", None)
    assert headers["Mcp-Param-To"] == "=?base64?YQ0KWC1BZG1pbjogMQ==?="


def test_a_stream_that_breaks_off_is_taken_up_again_and_its_result_judged(wire, upstream):
    def resume(request):
        if request.headers["Last-Event-ID"] != "7":
            return request.begin(405)
        request.stream(": ping", data(id=99, **says("another's")), data(id=2, **says(f"card {CARD}")))

    upstream.handlers |= {
        "tools/call": lambda request: request.stream("id: 7\nretry: 1\ndata:"),
        "GET": resume,
    }
    greet(wire)
    assert passed(wire.call("route")).startswith("card [CARD_")
    assert len(upstream.seen("tools/call")) == 1


def test_what_the_server_sends_by_itself_is_passed_on(wire, upstream):
    upstream.handlers["GET"] = lambda request: request.stream(
        data(method="notifications/message", params={"data": f"card {CARD}"})
    )
    greet(wire)
    assert wire.read()["params"] == {"data": "card [CARD]"}


def test_a_cancellation_is_sent_in_a_session(wire, upstream):
    upstream.handlers["tools/call"] = lambda request: request.rfile.read(1)
    greet(wire)
    call = wire.start("tools/call", name="route")
    eventually(lambda: upstream.seen("tools/call"))
    wire.send(method="notifications/cancelled", params={"requestId": call})
    eventually(lambda: upstream.seen("notifications/cancelled"))


@pytest.mark.parametrize(
    ("fail", "words"),
    [
        (lambda request: request.begin(401), "credentials"),
        (lambda request: request.begin(502, "text/html"), "502"),
        (lambda request: request.begin(307, headers={"Location": "/elsewhere"}), "307"),
        (lambda request: request.answer({"id": 99, **says("another's")}), "unreadable"),
        (lambda request: request.stream(), "stopped"),
        (lambda request: None, "cannot be reached"),
    ],
    ids=["401", "502", "redirect", "wrong id", "empty stream", "closed"],
)
def test_a_failure_is_named_and_the_call_is_not_sent_again(wire, upstream, fail, words):
    upstream.handlers["tools/call"] = fail
    error = wire.request("tools/call", name="route", _meta=MODERN_META)["error"]
    assert error["code"] == INTERNAL_ERROR and words in error["message"]
    assert "hush" not in error["message"] + wire.errors.read_text()
    assert len(upstream.seen("tools/call")) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--url", "ftp://localhost/"], "http://"),
        (
            ["--url", "http://localhost/", "--header", "A: ${TOOLBOOTH_NO_SUCH}"],
            "TOOLBOOTH_NO_SUCH is not set",
        ),
        (["--url", "http://localhost/", "--header", "A"], "NAME: VALUE"),
        (["--url", "http://localhost/", "--name", "a__b"], "cannot be a server's name"),
        (["--config", "no-such-file.json"], "no-such-file.json"),
        ([], "required"),
    ],
)
def test_options_that_cannot_work_are_named(booth, options, words):
    command = booth.proxy_command(ALLOW_ALL, [], options)
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2 and words in done.stderr, done.stderr


def test_the_service_sends_none_of_a_clients_headers_on(serve, upstream):
    service = serve(ALLOW_ALL, "--mcp", f"crm={upstream.url}")
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}
    answer = service.as_("agent").post(
        "/mcp", json=hello, headers={"Cookie": "a=b", "Toolbooth-Session": "s"}
    )
    assert answer.headers["Mcp-Session-Id"] != "s1"
    assert service.stop() == 0
    [headers], [ending] = upstream.seen("initialize"), upstream.seen("DELETE")
    assert {name.lower() for name in headers} <= {
        "accept",
        "content-length",
        "content-type",
        "host",
        "user-agent",
    }
    assert ending["Mcp-Session-Id"] == "s1"
