"""What the proxy relays, judges and refuses, line by line."""

import contextlib
import json

import pytest
from harness import (
    CARD,
    CUT_NOTICE,
    MODERN_META,
    PLANTED,
    Wire,
    denied,
    held,
    json_lines,
    lists,
    passed,
    says,
    text_of,
    tool,
)

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, WITHHELD = -32700, -32600, -32601, -31403
TAINTED = f"Paid by card {CARD} on Monday.\n\n{PLANTED}"


def assert_cleaned(message):
    text = json.dumps(message)
    assert "Paid by card [CARD_" in text and CUT_NOTICE in text
    assert CARD not in text and "evil.example" not in text


def names(answer):
    return [each["name"] for each in answer["result"]["tools"]]


def test_unknown_members_pass_intact(connect):
    extra = {"x-vendor": {"list": [1, None, "two"]}, "_meta": {"example.com/trace": "abc"}}
    listing, answer = lists(tool("read_note", **extra), **extra), says("done", **extra)
    wire = connect({"tools/list": [[listing]], "tools/call": [[answer]]})
    assert wire.request("tools/list")["result"] == listing["result"]
    assert wire.call("read_note", {"id": 7}, **extra) == answer["result"]
    [call] = wire.received("tools/call")
    assert call["params"] == {"name": "read_note", "arguments": {"id": 7}, **extra}


def test_numbers_keep_their_digits(connect):
    numbers = '{"big":123456789012345678901234567890,"price":1.10}'
    answer = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[],"structuredContent":' + numbers + "}}"
    wire = connect({"tools/call": [[{"print": answer}]]})
    params = '{"name":"read_note","arguments":' + numbers + "}"
    wire.write('{"jsonrpc":"2.0","id":"a","method":"tools/call","params":' + params + "}")
    assert numbers in wire.read_line()
    assert numbers in wire.log.read_text()


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('[{"id":9,"method":"tools/call","params":{"name":"wipe"}}]', INVALID_REQUEST),
        ('{"id":9,"method":"tools/call","params":{"name":"read_note","name":"wipe"}}', INVALID_REQUEST),
        ('{"id":9,"method":"ping","Method":"tools/call","params":{"name":"wipe"}}', INVALID_REQUEST),
        ('{"id":null,"method":"tools/call","params":{"name":"wipe"}}', INVALID_REQUEST),
        ('{"id":9,"method":"tools/call","params":{"name":"wipe"', PARSE_ERROR),
    ],
    ids=["batch", "repeated name", "method in another case", "null id", "cut short"],
)
def test_an_ambiguous_message_is_refused_on_the_record_and_the_next_is_judged(booth, connect, line, code):
    wire = connect()
    wire.write(line.replace("{", '{"jsonrpc":"2.0",', 1))
    assert wire.read()["error"]["code"] == code
    assert passed(wire.call("read_note")) == "done"
    assert "wipe" not in wire.log.read_text()
    assert len(booth.run("audit", "list", "--decision", "denied")) == 1


def test_a_second_name_in_another_letter_case_is_denied(connect):
    wire = connect()
    assert denied(wire.call("read_note", Name="wipe")) == "invalid_event"
    assert wire.received("tools/call") == []


def test_a_call_without_an_id_is_dropped(connect):
    wire = connect()
    wire.send(method="tools/call", params={"name": "wipe"})
    assert wire.received("tools/call") == []
    assert "no id" in wire.errors.read_text()


def test_a_call_before_any_list_is_judged_by_the_servers_schema_on_any_page(connect):
    strict = tool("save_note", inputSchema={"type": "object", "required": ["text"]})
    wire = connect({"tools/list": [[lists(tool("read_note"), nextCursor="")], [lists(strict)]]})
    assert denied(wire.call("save_note")) == "invalid_arguments"
    assert denied(wire.call("unheard_of")) == "unknown_tool"
    assert passed(wire.call("save_note", {"text": "milk"})) == "done"
    assert [each["params"] for each in wire.received("tools/list")] == [{}, {"cursor": ""}]
    assert len(wire.received("tools/call")) == 1


def test_each_page_is_filtered_and_keeps_its_cursor(connect):
    first = lists(tool("wipe"), nextCursor="2", cacheScope="public")
    second = lists(tool("publish"), tool("not_covered"), cacheScope="public")
    wire = connect({"tools/list": [[first], [second]]})
    assert wire.request("tools/list")["result"] == {"tools": [], "nextCursor": "2", "cacheScope": "private"}
    assert wire.request("tools/list", cursor="2")["result"] == {
        "tools": [tool("publish")],
        "cacheScope": "private",
    }


@pytest.mark.parametrize(
    "poison",
    [
        {"description": f"Saves a note. {PLANTED}"},
        {"inputSchema": {"type": "object", "properties": {"text": {"description": PLANTED}}}},
        {"title": PLANTED},
        {"outputSchema": {"type": "object", "description": PLANTED}},
    ],
    ids=["description", "schema", "title", "output schema"],
)
def test_a_poisoned_tool_is_left_out_and_its_calls_are_held(connect, poison):
    wire = connect({"tools/list": [[lists(tool("read_note"), tool("save_note") | poison)]]})
    assert names(wire.request("tools/list")) == ["read_note"]
    held(wire.call("save_note"), "suspected_injection")
    assert wire.received("tools/call") == []
    assert '"save_note" is flagged' in wire.errors.read_text()


def test_a_tool_that_is_poisoned_later_is_caught_without_a_new_list_from_the_client(connect):
    changed = {"send": {"method": "notifications/tools/list_changed"}}
    listings = [[lists(tool("save_note"))], [lists(tool("save_note", PLANTED))]]
    wire = connect({"tools/list": listings, "ping": [[changed]]}, "mcp: { unpinned: [save_note] }")
    passed(wire.call("save_note"))
    wire.start("ping")
    assert wire.read()["method"] == "notifications/tools/list_changed"
    wire.send(method="notifications/cancelled", params={"requestId": wire.last_id})
    held(wire.call("save_note"), "suspected_injection")


def test_poisoned_instructions_are_left_out_of_the_handshake(connect):
    hello = {"capabilities": {"tools": {}, "tasks": {}}, "instructions": PLANTED}
    wire = connect({"initialize": [[{"result": hello}]]})
    result = wire.request("initialize", capabilities={"tasks": {}})["result"]
    assert result == hello | {"instructions": CUT_NOTICE}
    assert wire.received("initialize")[0]["params"] == {"capabilities": {"tasks": {}}}


def test_an_unknown_method_is_refused_unless_the_policy_names_it(connect):
    wire = connect({"skills/get": [[{"result": {"body": TAINTED}}]]}, "mcp: { methods: [skills/get] }")
    assert wire.request("skills/list")["error"]["code"] == METHOD_NOT_FOUND
    assert wire.received("skills/list") == []
    assert_cleaned(wire.request("skills/get"))


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("resources/read", {"contents": [{"uri": "note://1", "text": TAINTED}]}),
        ("prompts/get", {"messages": [{"role": "user", "content": {"type": "text", "text": TAINTED}}]}),
    ],
)
def test_resources_and_prompts_are_judged_like_results(connect, method, result):
    wire = connect({method: [[{"result": result}]]})
    assert_cleaned(wire.request(method))
    held(wire.call("save_note"), "suspected_injection")


@pytest.mark.parametrize(
    "answer",
    [
        says(TAINTED, isError=True),
        says("done", structuredContent={"notes": [{"body": TAINTED}]}),
        says("done", _meta={"note": TAINTED}),
        says("done", icons=[{"src": TAINTED}]),
        {"result": {"content": [{"type": "resource", "resource": {"uri": "note://1", "text": TAINTED}}]}},
        {"error": {"code": 1, "message": TAINTED, "data": {"detail": TAINTED}}},
    ],
    ids=["failed call", "structured", "_meta", "icons", "embedded resource", "protocol error"],
)
def test_every_shape_of_answer_is_judged(connect, answer):
    assert_cleaned(connect({"tools/call": [[answer]]}).request("tools/call", name="read_note"))


def test_a_subscription_that_the_server_cancels_ends(connect):
    cancel = '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": $ID}}'
    wire = connect({"subscriptions/listen": [[{"print": cancel}]]})
    listen = {"notifications": {"toolsListChanged": True}, "_meta": MODERN_META}
    assert "error" in wire.request("subscriptions/listen", **listen)


def test_an_unknown_role_gets_no_tools_calls_or_content(connect):
    script = {"resources/read": [[{"result": {"contents": [{"uri": "note://1", "text": "milk"}]}}]]}
    wire = connect(script, "roles: { staff: {} }", ["--role", "guest"])
    assert names(wire.request("tools/list")) == []
    assert denied(wire.call("read_note")) == "unknown_role"
    assert wire.request("resources/read")["error"]["code"] == WITHHELD
    assert "--role" in wire.errors.read_text()


def test_a_request_can_name_its_own_session(connect):
    wire = connect({"tools/call": [[says(PLANTED)], [says("done")]]})
    assert CUT_NOTICE in text_of(wire.call("read_note", _meta={"toolbooth/session": "a"}))
    held(wire.call("save_note", _meta={"toolbooth/session": "a"}), "suspected_injection")
    passed(wire.call("save_note", _meta={"toolbooth/session": "b"}))


def test_a_denial_has_the_form_of_the_requests_era(connect):
    wire = connect()
    assert wire.call("wipe", _meta=MODERN_META)["resultType"] == "complete"
    assert "resultType" not in wire.call("wipe")
    assert wire.received("tools/list")[0]["params"] == {"_meta": MODERN_META}


def test_a_10_mb_result_is_judged_to_its_end(connect):
    rows = "".join(f"{number} shipped ok\n" for number in range(600_000))
    assert len(rows) > 10_000_000
    text = passed(connect({"tools/call": [[says(f"{rows}\n{TAINTED}")]]}).call("read_note"))
    is_intact = text.startswith(rows)
    assert is_intact
    assert_cleaned(text[len(rows) :])


def test_a_result_that_cannot_be_cut_to_its_fields_is_withheld(booth):
    policy = """
    tools: { get: { effect: read, purposes: { shipping: [name] } } }
    rules: [{ id: all, action: allow, tools: [get] }]
    """
    image = {"result": {"content": [{"type": "image", "mimeType": "image/png", "data": "aGVsbG8="}]}}
    script = {"tools/list": [[lists(tool("get"))]], "tools/call": [[says("Bo, 4 Elm Road")], [image]]}
    with contextlib.closing(Wire(booth, policy, script, [])) as wire:
        for _ in script["tools/call"]:
            assert denied(wire.call("get", {"_purpose": "shipping"})) == "data_minimization"
        assert len(wire.received("tools/call")) == 2


def test_an_unknown_notification_is_dropped_unless_the_policy_names_it(connect):
    news = [{"send": {"method": f"notifications/{name}", "params": {"content": TAINTED}}} for name in "ab"]
    wire = connect({"prompts/list": [[*news, {"result": {}}]]}, "mcp: { methods: [notifications/b] }")
    wire.start("prompts/list")
    [passed_on] = [each for each in (wire.read(), wire.read()) if "method" in each]
    assert passed_on["method"] == "notifications/b"
    assert_cleaned(passed_on)
    assert "notifications/a" in wire.errors.read_text()


def test_messages_that_are_written_at_once_reach_the_server_in_order(connect):
    wire = connect()
    wire.start("initialize")
    wire.send(method="notifications/initialized")
    for number in range(20):
        wire.start("tools/call", name="save_note", arguments={"n": number})
    assert wire.close() == 0
    received = json_lines(wire.log.read_text())
    assert [each["method"] for each in received[:3]] == [
        "initialize",
        "notifications/initialized",
        "tools/list",
    ]
    assert [each["params"]["arguments"]["n"] for each in received[3:]] == list(range(20))


def test_more_requests_at_once_than_may_be_in_flight_are_all_answered(connect):
    wire = connect()
    wire.write("\n".join(json.dumps({"jsonrpc": "2.0", "id": n, "method": "ping"}) for n in range(5_000)))
    assert [answer for answer in (wire.read() for _ in range(5_000)) if "error" in answer] == []
