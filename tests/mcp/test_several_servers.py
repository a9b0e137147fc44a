"""Several servers that a client sees as one."""

import contextlib
import sys

import anyio
import pytest
from harness import (
    ALLOW_ALL,
    CONFORMING,
    EVERYTHING,
    HERE,
    LEGACY,
    MODERN,
    Wire,
    connect_to,
    denied,
    json_lines,
    lists,
    passed,
    says,
    scripted,
    tool,
)
from mcp.shared.exceptions import MCPError

POLICY = """
flow: off
tools: { "*": {} }
rules:
  - { id: all, action: allow, tools: ["*"] }
  - { id: quiet, action: deny, tools: [far__greet] }
"""


@pytest.fixture
def far(remote):
    return {"url": remote, "headers": {"Authorization": "Bearer ours"}}


@pytest.mark.anyio
@pytest.mark.parametrize("era", [LEGACY, MODERN])
async def test_servers_of_both_transports_stand_behind_one_endpoint(serve, servers_file, far, tmp_path, era):
    customers = [sys.executable, HERE / "customer_server.py", tmp_path / "received"]
    service = serve(
        POLICY, "--mcp-config", servers_file(crm=customers, far=far, gone=[tmp_path / "no-such-server"])
    )
    async with connect_to(service, service.key("dev", "agent"), era) as client:
        assert client.protocol_version == era
        names = {each.name for each in (await client.list_tools()).tools}
        assert {"crm__get_payment", "far__test_region"} <= names and "far__greet" not in names
        assert (await client.call_tool("crm__get_payment", {"order_id": "o1"})).structured_content[
            "amount"
        ] == 12.5
        assert passed(await client.call_tool("far__test_region", {"region": "north"})) == "Routed."
        assert denied(await client.call_tool("far__greet", {"name": "Bo"})) == "prohibited"
        with pytest.raises(MCPError, match="no server has this tool"):
            await client.call_tool("greet")

        assert "far__test_simple_prompt" in {each.name for each in (await client.list_prompts()).prompts}
        assert (await client.get_prompt("far__test_simple_prompt")).messages
        assert "template/7" in (await client.read_resource("test://template/7/data")).contents[0].text
        if era == MODERN:
            async with client.listen(tools_list_changed=True) as changes:
                # The servers may subscribe a moment after the proxy has acknowledged.
                heard = False
                while not heard:
                    await client.call_tool("far__test_trigger_tool_change")
                    with anyio.move_on_after(1):
                        heard = await anext(changes)
    assert "`gone` is left out" in service.log()


@pytest.mark.anyio
async def test_one_older_server_makes_the_client_begin_a_session_with_all(booth, servers_file):
    file = servers_file(new=CONFORMING, old=EVERYTHING, off={"command": "false", "disabled": True})
    file.write_text("// Editors allow comments here.\n" + file.read_text())
    async with booth.connect(POLICY, [], MODERN, "--config", file) as client:
        assert client.protocol_version == LEGACY
        assert "old__" in client.instructions
        assert passed(await client.call_tool("new__greet", {"name": "Bo"})) == "Hello, Bo!"
        assert "hi" in passed(await client.call_tool("old__echo", {"message": "hi"}))


@pytest.fixture
def pair(booth, servers_file):
    """Raw lines to two scripted servers, and what has reached each."""
    with contextlib.ExitStack() as stack:

        def start(**scripts):
            servers = {name: scripted(booth.folder, script, name) for name, script in scripts.items()}
            file = servers_file(**{name: command for name, (command, _) in servers.items()})
            wire = stack.enter_context(contextlib.closing(Wire(booth, ALLOW_ALL, None, ["--config", file])))
            return wire, lambda name: json_lines(servers[name][1].read_text())

        yield start


def test_questions_with_one_id_are_each_answered_to_their_own_server(pair):
    steps = [{"send": {"id": 0, "method": "roots/list"}}, {"receive": True}, says("done")]
    script = {"tools/list": [[lists(tool("t"))]], "tools/call": [steps]}
    wire, received = pair(a=script, b=script)
    questions = {}
    for name in "ab":
        wire.start("tools/call", name=f"{name}__t")
        questions[name] = wire.read()["id"]
    for name in "ba":
        wire.send(id=questions[name], result={"roots": [name]})
        passed(wire.read()["result"])
        assert received(name)[-1] == {"jsonrpc": "2.0", "id": 0, "result": {"roots": [name]}}


def test_an_address_goes_only_to_the_server_that_claims_it_best(pair):
    def script(name, uri, template):
        return {
            "resources/list": [[{"result": {"resources": [{"uri": uri}]}}]],
            "resources/templates/list": [[{"result": {"resourceTemplates": [{"uriTemplate": template}]}}]],
            "resources/read": [[{"result": {"contents": [{"text": name}]}}]],
        }

    wire, received = pair(
        a=script("a", "doc://one", "file:///{path}"), b=script("b", "file:///b/1", "{anything}")
    )
    for uri, owner in [("doc://one", "a"), ("doc://two", "a"), ("file:///b/1", "b"), ("file:///b/2", "a")]:
        assert wire.request("resources/read", uri=uri)["result"]["contents"] == [{"text": owner}]
    assert wire.request("resources/read", uri="secret://x")["error"]["data"] == {"uri": "secret://x"}
    assert "secret" not in str(received("a") + received("b"))
