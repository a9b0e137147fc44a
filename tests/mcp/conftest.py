"""Fixtures. A missing command or server fails the tests that need it; none is skipped."""

import json

import pytest

pytest.register_assert_rewrite("harness")

from harness import CONFORMING, TOOLBOOTH, Booth, Wire, listening, lists, says, tool  # noqa: E402

NOTES_POLICY = """
default: deny
tools: { read_note: { effect: read }, save_note: {}, publish: {}, wipe: {} }
rules:
  - { id: notes, action: allow, tools: ["*_note"] }
  - { id: publishing, action: confirm, tools: [publish] }
  - { id: no-wipe, action: deny, tools: [wipe] }
"""
NOTES_SCRIPT = {
    "tools/list": [[lists(*map(tool, ["read_note", "save_note", "publish", "wipe"]))]],
    "tools/call": [[says("done")]],
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def booth(tmp_path):
    assert TOOLBOOTH.is_file(), f"{TOOLBOOTH} is missing: run `cargo build`, or set TOOLBOOTH"
    return Booth(tmp_path)


@pytest.fixture
def connect(booth):
    """Starts the proxy before a server of notes. `script` and `more_policy` add to those above."""
    wires = []

    def start(script=None, more_policy="", options=(), policy=NOTES_POLICY):
        wires.append(Wire(booth, policy + more_policy, NOTES_SCRIPT | (script or {}), options))
        return wires[-1]

    yield start
    for wire in wires:
        wire.close()


@pytest.fixture(scope="session")
def remote():
    """The URL of the conformance server, which takes only the token `ours`."""
    with listening([*CONFORMING, "http"], TOKEN="ours") as url:
        yield url


@pytest.fixture
def servers_file(tmp_path):
    """Writes a file of `mcpServers`. Each is a command's words, or an entry as it stands."""

    def write(**servers):
        def entry(server):
            return server if isinstance(server, dict) else {"command": server[0], "args": server[1:]}

        file = tmp_path / "servers.json"
        file.write_text(
            json.dumps({"mcpServers": {name: entry(each) for name, each in servers.items()}}, default=str)
        )
        return file

    return write
