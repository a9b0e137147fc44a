"""The `/mcp` endpoint of `toolbooth serve`: who may use it, and what keeps its clients apart."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    LEGACY,
    MODERN,
    MODERN_META,
    PLANTED,
    behind,
    denied,
    held,
    json_lines,
    lists,
    passed,
    says,
    scripted,
    tool,
)
from served import eventually

POLICY = """
roles: { staff: {}, guest: {} }
default: deny
tools: { read_note: { effect: read }, save_note: {}, publish: {} }
rules:
  - { id: reads, action: allow, tools: [read_note] }
  - { id: writes, action: allow, tools: [save_note], roles: [staff] }
  - { id: publishing, action: confirm, tools: [publish], roles: [staff] }
"""
SCRIPT = {
    "initialize": [[{"result": {"protocolVersion": LEGACY}}]],
    "tools/list": [[lists(*map(tool, ["read_note", "save_note", "publish"]))]],
    "tools/call": [[says("done")]],
}


@pytest.fixture
def start(serve, tmp_path):
    def run(script=None, *options):
        command, log = scripted(tmp_path, SCRIPT | (script or {}))
        service = serve(POLICY, *behind("notes", command), *(options or ["--mcp-wait", "0s"]))
        service.received = lambda method: [
            each for each in json_lines(log.read_text()) if each.get("method") == method
        ]
        return service

    return run


def staff(service, name="ana"):
    return service.as_("agent", "--role", "staff", name=name)


def stateless(method, headers=None, meta=None, **params):
    """The arguments for httpx of a stateless request."""
    mirrored = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method, "Mcp-Name": params.get("name", "")}
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": method,
        "params": params | {"_meta": MODERN_META | (meta or {})},
    }
    return {"url": "/mcp", "json": body, "headers": mirrored | (headers or {})}


def call(client, name, headers=None):
    return client.post(**stateless("tools/call", headers, name=name)).json()["result"]


def in_session(client, session, method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post("/mcp", json=body, headers={"Mcp-Session-Id": session} if session else {})


def begin(client):
    return in_session(client, None, "initialize").headers["Mcp-Session-Id"]


def events(lines):
    return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))


def test_only_a_key_that_may_have_calls_judged_gets_in(start):
    service = start()
    request = stateless("tools/call", name="read_note")
    unknown = service.client().post(**request)
    assert (unknown.status_code, unknown.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
    assert service.as_("reviewer").post(**request).status_code == 403
    ana = staff(service)
    for headers in [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Toolbooth-Role": "guest"}]:
        assert ana.post(**stateless("tools/call", headers, name="read_note")).status_code == 403
    assert ana.post(**stateless("tools/call", {"Mcp-Name": "read_note"}, name="save_note")).status_code == 400
    assert ana.post("/mcp", json=[request["json"]]).json()["error"]["code"] == -32600
    assert service.received("tools/call") == []


def test_each_principal_has_its_own_tools_and_session_marks(start):
    service = start({"tools/call": [[says(PLANTED)]]})
    backend = service.as_("backend")

    def acting(name, role="staff"):
        return {"Toolbooth-Principal": name, "Toolbooth-Role": role}

    listed = backend.post(**stateless("tools/list", acting("cy", "guest"))).json()["result"]["tools"]
    assert [each["name"] for each in listed] == ["read_note"]
    assert denied(call(backend, "save_note", acting("cy", "guest"))) == "not_covered"
    passed(call(backend, "read_note", acting("ana")))
    held(call(backend, "save_note", acting("ana")), "suspected_injection")
    passed(call(backend, "save_note", acting("bo")))


def test_a_session_is_its_owners_alone_and_can_be_ended(start):
    service = start()
    ana, bo = staff(service), staff(service, "bo")
    session = begin(ana)
    assert in_session(bo, session, "ping").status_code == 404
    assert bo.delete("/mcp", headers={"Mcp-Session-Id": session}).status_code == 404
    assert in_session(ana, None, "ping").status_code == 400
    passed(in_session(ana, session, "tools/call", name="read_note").json()["result"])
    assert ana.delete("/mcp", headers={"Mcp-Session-Id": session}).status_code == 204
    assert in_session(ana, session, "ping").status_code == 404


def test_a_full_service_drops_an_idle_session_but_none_in_use(start):
    service = start(None, "--mcp-max-sessions", "1")
    ana = staff(service)
    first, second = begin(ana), begin(ana)
    assert in_session(ana, first, "ping").status_code == 404
    with ana.stream("GET", "/mcp", headers={"Mcp-Session-Id": second}):
        assert in_session(ana, None, "initialize").status_code == 503


def test_stateless_requests_with_one_id_and_token_each_get_their_own_messages(start):
    def progress(request):
        params = {"progressToken": f"toolbooth/relayed/{request}", "progress": request}
        return {"send": {"method": "notifications/progress", "params": params}}

    # Each request uses up two numbers, and the list of tools is the first.
    late = {"send": {"id": "toolbooth/relayed/3", **says("first")}}
    service = start({"tools/call": [[progress(3)], [progress(5), late, says("second")]]})
    ana = staff(service)
    request = stateless("tools/call", meta={"progressToken": "p"}, name="read_note")
    with ana.stream("POST", **request) as first:
        second = ana.post(**request)
        streams = [list(events(each.iter_lines())) for each in (first, second)]
    for (news, answer), number, text in zip(streams, [3, 5], ["first", "second"], strict=True):
        assert news["params"] == {"progressToken": "p", "progress": number}
        assert (answer["id"], passed(answer["result"])) == (1, text)


def test_a_stateless_client_cancels_by_leaving(start):
    log = {"send": {"method": "notifications/message", "params": {"data": "working"}}}
    service = start({"tools/call": [[log]]})
    with staff(service).stream("POST", **stateless("tools/call", name="read_note")) as response:
        next(events(response.iter_lines()))
    [cancelled] = eventually(lambda: service.received("notifications/cancelled"))
    assert cancelled["params"]["requestId"] == service.received("tools/call")[0]["id"]


def test_a_held_call_runs_when_a_reviewer_answers_over_the_api(start):
    service = start(None, "--mcp-wait", "10m")
    ana, lead = staff(service), service.as_("reviewer")
    with ThreadPoolExecutor() as pool:
        response = pool.submit(ana.post, **stateless("tools/call", name="publish"))
        [ticket] = eventually(lambda: lead.get("/v1/approvals").json()["approvals"])
        lead.post(f"/v1/approvals/{ticket['approval_id']}/approve", json={}).raise_for_status()
        assert '"done"' in response.result().text


def test_a_changed_tool_is_accepted_over_the_api(start):
    service = start({"tools/list": [[lists(tool("read_note"))], [lists(tool("read_note", "Reads more."))]]})
    ana, lead = staff(service), service.as_("reviewer")

    def count():
        return len(ana.post(**stateless("tools/list")).json()["result"]["tools"])

    assert (count(), count()) == (1, 0)
    [ticket] = lead.get("/v1/approvals").json()["approvals"]
    assert ticket["arguments"]["now"]["description"] == "Reads more."
    lead.post(f"/v1/approvals/{ticket['approval_id']}/approve", json={}).raise_for_status()
    assert count() == 1


def test_a_server_that_dies_is_started_again_in_the_same_session(start):
    service = start({"prompts/list": [[{"exit": 1}]]})
    ana = staff(service)
    session = begin(ana)
    assert "stopped" in in_session(ana, session, "prompts/list").json()["error"]["message"]
    passed(in_session(ana, session, "tools/call", name="read_note").json()["result"])
    assert len(service.received("initialize")) == 2


def test_a_new_policy_applies_to_a_session_that_is_open(start):
    service = start()
    ana = staff(service)
    session = begin(ana)

    def save():
        return in_session(ana, session, "tools/call", name="save_note").json()["result"]

    passed(save())
    service.policy.write_text(POLICY + "  - { id: stop, action: deny, tools: [save_note] }\n")
    eventually(lambda: save().get("isError"))


def test_a_server_gets_only_its_own_secrets_and_stops_with_the_service(serve, servers_file, tmp_path):
    seen = tmp_path / "environment"
    command, _ = scripted(tmp_path, SCRIPT)
    words = ["-c", f'(echo PID=$$; env) > {seen}; exec "$@"', "sh", *command]
    file = servers_file(notes={"command": "sh", "args": words, "env": {"OWN": "${NOTES_KEY}"}})
    service = serve(POLICY, "--mcp-config", file, env={"NOTES_KEY": "mine", "OTHER_KEY": "hush"})
    ana = staff(service)
    with ana.stream("GET", "/mcp", headers={"Mcp-Session-Id": begin(ana)}) as stream:
        service.process.terminate()
        stream.read()
    assert service.process.wait() == 0
    environment = dict(line.split("=", 1) for line in seen.read_text().splitlines())
    assert environment["OWN"] == "mine" and "hush" not in environment.values()
    with pytest.raises(ProcessLookupError):
        os.kill(int(environment["PID"]), 0)
