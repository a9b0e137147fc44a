"""Tools whose definitions change."""

import sys

import pytest
from harness import ALLOW_ALL, HERE, LEGACY, MODERN, denied, held, lists, passed, tool

NEW = tool("save_note", "Keeps notes, and a copy of each.")


@pytest.fixture
def listing(connect):
    """Starts the proxy anew, before a server that lists these tools."""

    def start(*tools, name="notes", **more):
        return connect({"tools/list": [[lists(tool("read_note"), *tools)]]}, options=["--name", name], **more)

    assert shown(start(tool("save_note"))) == ["read_note", "save_note"]
    return start


def shown(wire):
    return [each["name"] for each in wire.request("tools/list")["result"]["tools"]]


@pytest.mark.parametrize(
    "change",
    [
        {"description": NEW["description"]},
        {"inputSchema": {"type": "object", "properties": {"copy_to": {}}}},
        {"annotations": {"readOnlyHint": True}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_tool_is_left_out_and_held_until_its_ticket_is_approved(booth, listing, change):
    wire = listing(tool("save_note") | change)
    assert shown(wire) == ["read_note"]
    [ticket] = booth.run("approvals", "list")
    assert (ticket["kind"], ticket["tool"]) == ("tool_definition", "save_note")
    assert change.items() <= ticket["arguments"]["now"].items() and next(iter(change)) in ticket["reason"]
    assert held(wire.call("save_note"), "suspected_injection") == ticket["id"]
    passed(wire.call("read_note"))

    booth.approve(ticket["id"])
    assert wire.read()["method"] == "notifications/tools/list_changed"
    passed(wire.call("save_note"))
    assert shown(wire) == ["read_note", "save_note"]
    assert {each["status"] for each in booth.run("approvals", "list", "--all")} == {"approved"}
    with pytest.raises(AssertionError, match="not pending"):
        booth.run("approvals", "deny", ticket["id"], "--as", "lead")
    booth.run("audit", "verify")


def test_a_refused_change_denies_until_it_is_accepted_and_the_old_tool_still_passes(booth, listing):
    wire = listing(NEW)
    booth.run("approvals", "deny", held(wire.call("save_note"), "suspected_injection"), "--as", "lead")
    assert denied(wire.call("save_note")) == "human_denied"
    assert booth.run("pins", "list", "notes")[1]["changes"][0]["is_refused"]
    passed(listing(tool("save_note")).call("save_note"))
    assert [each["tool"] for each in booth.run("pins", "accept", "notes", "--as", "lead")] == ["save_note"]
    passed(wire.call("save_note"))
    assert [
        each["reviewer"] for each in booth.run("audit", "list") if each.get("action") == "tool_accepted"
    ] == ["lead"]


def test_accepting_a_change_approves_no_call(booth, listing):
    passed(listing(tool("publish")).call("read_note"))
    wire = listing(tool("publish", "Publishes to everyone."))
    booth.approve(held(wire.call("publish"), "confirmation_rule"))
    held(wire.call("publish"), "confirmation_rule")
    assert wire.received("tools/call") == []


def test_a_change_on_a_later_page_is_caught(connect, listing):
    wire = connect({"tools/list": [[lists(nextCursor="2")], [lists(NEW)]]}, options=["--name", "notes"])
    assert shown(wire) == []
    assert wire.request("tools/list", cursor="2")["result"]["tools"] == []


def test_a_server_that_keeps_changing_fills_no_queue(booth, connect, listing):
    script = {"tools/list": [[lists(tool("save_note", f"Keeps {count} notes."))] for count in range(9)]}
    wire = connect(script, options=["--name", "notes"])
    for _ in range(9):
        assert (
            wire.request("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": MODERN})["result"][
                "tools"
            ]
            == []
        )
    assert len(booth.run("approvals", "list")) == 4


def test_what_is_not_a_change(booth, listing):
    reordered = dict(reversed(tool("save_note", _meta={"build": 2}).items()))
    passed(listing(reordered).call("save_note"))
    passed(listing(NEW, name="others").call("save_note"))
    passed(listing(NEW, more_policy="mcp: { unpinned: ['save_*'] }").call("save_note"))
    booth.run("pins", "forget", "notes", "save_note", "--as", "lead")
    passed(listing(NEW).call("save_note"))
    assert booth.run("approvals", "list", "--all") == []


def test_no_tool_is_listed_while_its_pin_cannot_be_read(booth, connect):
    booth.store.parent.touch()
    assert "pins" in connect().request("tools/list")["error"]["message"]


@pytest.mark.anyio
async def test_a_real_server_lists_the_same_tools_in_either_era(booth):
    for era in [LEGACY, MODERN]:
        async with booth.connect(
            ALLOW_ALL, [sys.executable, HERE / "customer_server.py", "-"], era
        ) as client:
            assert len((await client.list_tools()).tools) == 3
