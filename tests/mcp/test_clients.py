"""The official Python and TypeScript clients, over each transport on each side."""

import json
import os
import subprocess

import pytest
from harness import (
    ALLOW_ALL,
    CARD,
    CONFORMING,
    EVERYTHING,
    HERE,
    LEGACY,
    MODERN,
    NODE,
    PATIENCE,
    behind,
    connect_to,
    denied,
    official_client,
    passed,
)
from mcp import StdioServerParameters
from mcp.types import CreateMessageResult, ElicitResult, TextContent

POLICY = """
flow: off
default: deny
tools: { "*": {} }
rules:
  - { id: most, action: allow, tools: [greet, echo, test_tool_*, test_sampling, test_input_*] }
  - { id: ask, action: confirm, by: user, tools: [test_region, get-sum] }
"""
BEARER = "Authorization: Bearer ${UPSTREAM_TOKEN:-ours}"


@pytest.fixture(scope="module")
def services(serve_module, remote, tmp_path_factory):
    """A service and its key for each way to reach a server."""
    file = tmp_path_factory.mktemp("servers") / "servers.json"
    entry = {"url": remote, "headers": {"Authorization": "Bearer ${UPSTREAM_TOKEN}"}}
    file.write_text(json.dumps({"mcpServers": {"fixture": entry}}))
    started = {
        "http": serve_module(POLICY, "--mcp-config", file, env={"UPSTREAM_TOKEN": "ours"}),
        "stdio": serve_module(POLICY, *behind("fixture", CONFORMING)),
        "old": serve_module(POLICY, *behind("everything", EVERYTHING)),
    }
    return {route: (service, service.key("dev", "agent")) for route, service in started.items()}


@pytest.mark.anyio
@pytest.mark.parametrize("era", [LEGACY, MODERN])
@pytest.mark.parametrize(("front", "back"), [("stdio", "http"), ("http", "http"), ("http", "stdio")])
async def test_the_python_client(booth, services, remote, era, front, back):
    questions, progress = [], []

    async def elicit(_context, params):
        questions.append(params.message)
        return ElicitResult(action="accept", content={"allow": True})

    async def sample(_context, _params):
        return CreateMessageResult(role="assistant", model="m", content=TextContent(text="Paris"))

    async def note_progress(done, _total, _message):
        progress.append(done)

    callbacks = {"elicitation_callback": elicit, "sampling_callback": sample}
    if front == "stdio":
        connection = booth.connect(POLICY, [], era, "--url", remote, "--header", BEARER, **callbacks)
    else:
        connection = connect_to(*services[back], era, **callbacks)
    async with connection as client:
        assert client.protocol_version == era
        names = {each.name for each in (await client.list_tools()).tools}
        assert "greet" in names and "failing_job" not in names
        assert passed(await client.call_tool("greet", {"name": f"card {CARD}"})).startswith(
            "Hello, card [CARD_"
        )
        assert denied(await client.call_tool("failing_job")) == "not_covered"
        passed(await client.call_tool("test_tool_with_progress", progress_callback=note_progress))
        assert progress == [0, 50, 100]
        sampler = "test_sampling" if era == LEGACY else "test_input_required_result_sampling"
        assert "Paris" in passed(await client.call_tool(sampler, {"prompt": "The capital of France?"}))
        assert passed(await client.call_tool("test_region", {"region": "Zürich"})) == "Routed."
        assert len(questions) == 1 and "Zürich" in questions[0]
        assert "static-text" in (await client.read_resource("test://static-text")).contents[0].text


def typescript(mode, place, calls):
    command = [NODE, HERE / "official_client.js", mode, *place]
    env = os.environ | {"CALLS": json.dumps(calls)}
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("mode", "version"), [("sdk", None), ("legacy", LEGACY), ("auto", MODERN)])
@pytest.mark.parametrize("front", ["stdio", "http"])
def test_the_typescript_clients(booth, services, remote, front, mode, version):
    service, key = services["http"]
    place = {
        "stdio": booth.proxy_command(POLICY, [], ["--url", remote, "--header", BEARER]),
        "http": [f"{service.url}/mcp", key],
    }
    calls = {"greet": {"name": f"card {CARD}"}, "failing_job": {}, "test_region": {"region": "north"}}
    seen = typescript(mode, place[front], calls)
    assert seen["version"] == version
    assert "greet" in seen["tools"] and "failing_job" not in seen["tools"]
    assert passed(seen["greet"]).startswith("Hello, card [CARD_")
    assert denied(seen["failing_job"]) == "not_covered"
    assert (passed(seen["test_region"]), len(seen["questions"])) == ("Routed.", 1)


def test_a_client_falls_back_to_a_session_before_an_older_server(services):
    service, key = services["old"]
    seen = typescript("auto", [f"{service.url}/mcp", key], {"get-sum": {"a": 1, "b": 2}})
    assert (seen["version"], seen["tools"]) == (LEGACY, ["echo", "get-sum"])
    assert "3" in passed(seen["get-sum"])


@pytest.mark.anyio
async def test_no_tool_of_the_reference_server_is_taken_for_poisoned(booth):
    async def unused(_context, _params):
        raise AssertionError

    # Some tools are offered only to a client that can sample and elicit.
    callbacks = {"sampling_callback": unused, "elicitation_callback": unused}
    command, *arguments = map(str, EVERYTHING)
    direct = official_client(StdioServerParameters(command=command, args=arguments), LEGACY, **callbacks)
    lists = []
    for connection in [direct, booth.connect(ALLOW_ALL, EVERYTHING, LEGACY, **callbacks)]:
        async with connection as client:
            await client.call_tool("echo", {"message": "hi"})
            lists.append({each.name for each in (await client.list_tools()).tools})
    assert lists[0] == lists[1] and "trigger-sampling-request" in lists[0]
