"""Ways around the results of tools: side channels, odd encodings, broken lines and signals."""

import base64
import json
import os
import signal
import subprocess
import sys
import time

import harness
import pytest
from harness import CARD, MODERN_META, PLANTED, held, lists, passed, says, text_of, tool

TAINTED = f"Paid by card {CARD} on Monday.\n\n{PLANTED}"


def assert_clean(message):
    assert CARD not in json.dumps(message) and "evil.example" not in json.dumps(message)


@pytest.mark.parametrize("member", ["outputSchema", "annotations", "_meta"])
def test_no_member_of_a_tool_carries_planted_text(connect, member):
    listing = lists(tool("read_note", **{member: {"type": "object", "note": PLANTED}}))
    assert_clean(connect({"tools/list": [[listing]]}).request("tools/list"))


@pytest.mark.parametrize("kind", ["prompts", "resources"])
def test_catalogs_of_prompts_and_resources_are_screened(connect, kind):
    result = {kind: [{"name": TAINTED, "uri": "note://1", "description": TAINTED}], "cacheScope": "public"}
    answer = connect({f"{kind}/list": [[{"result": result}]]}).request(f"{kind}/list")
    assert_clean(answer)
    assert answer["result"]["cacheScope"] == "private"


@pytest.mark.parametrize(
    "message",
    [
        {
            "method": "notifications/progress",
            "params": {"progressToken": 1, "progress": 1, "message": TAINTED},
        },
        {"method": "notifications/message", "params": {"level": "info", "data": TAINTED}},
        {"id": "q", "method": "elicitation/create", "params": {"message": TAINTED, "requestedSchema": {}}},
    ],
    ids=["progress", "log", "elicitation"],
)
def test_text_that_a_server_sends_during_a_call_is_masked(connect, message):
    wire = connect({"tools/call": [[{"send": message}, says("done")]]})
    wire.start("tools/call", name="read_note")
    assert_clean(wire.read())


@pytest.mark.parametrize(
    "answer",
    [
        {"result": {"content": [{"type": "text", "text": "ok", "annotations": {"note": TAINTED}}]}},
        {"result": {"messages": [], "content": {"code": TAINTED}}},
    ],
    ids=["annotations", "code"],
)
def test_text_under_a_framing_name_is_judged(connect, answer):
    assert_clean(connect({"tools/call": [[answer]]}).request("tools/call", name="read_note"))


def test_a_named_methods_member_called_code_is_judged(connect):
    wire = connect({"skills/get": [[{"result": {"code": TAINTED}}]]}, "mcp: { methods: [skills/get] }")
    assert_clean(wire.request("skills/get"))


def test_a_text_resource_sent_as_a_blob_is_judged(connect):
    blob = base64.b64encode(TAINTED.encode()).decode()
    result = {"contents": [{"uri": "note://1", "mimeType": "text/plain", "blob": blob}]}
    assert blob not in json.dumps(
        connect({"resources/read": [[{"result": result}]]}).request("resources/read")
    )


def test_a_named_method_is_not_sent_while_the_store_is_down(booth, connect):
    booth.store.parent.touch()
    wire = connect(more_policy="mcp: { methods: [vendor/run] }")
    assert "error" in wire.request("vendor/run")
    assert wire.received("vendor/run") == []


def test_a_masked_resource_is_not_cached_for_others(connect):
    result = {"contents": [{"uri": "note://1", "text": f"card {CARD}"}], "cacheScope": "public", "ttlMs": 9}
    wire = connect({"resources/read": [[{"result": result}]]})
    assert wire.request("resources/read", _meta=MODERN_META)["result"]["cacheScope"] == "private"


def test_a_request_with_a_repeated_method_is_refused_to_the_client(connect):
    wire = connect()
    wire.write('{"jsonrpc":"2.0","id":9,"method":"tools/call","method":"ping"}')
    assert wire.read()["error"]["code"] == -32600


@pytest.mark.parametrize(
    "line",
    ['DEBUG got {"id": $ID, "method": "tools/call"}', '{"level":"info","msg":"handling","id":$ID}'],
    ids=["plain log", "json log"],
)
def test_a_log_line_that_mentions_the_id_does_not_fail_the_call(connect, line):
    wire = connect({"tools/call": [[{"print": line}, says("done")]]})
    assert "result" in wire.request("tools/call", name="save_note")


@pytest.mark.parametrize("value", ["NaN", "long"])
def test_an_unreadable_answer_with_its_id_last_fails_the_call(connect, value):
    value = '"' + "a" * (65 << 20) + '"' if value == "long" else value
    answer = '{"result":{"content":[],"pad":"' + "x" * 200 + '","n":' + value + '},"jsonrpc":"2.0","id":$ID}'
    wire = connect({"tools/call": [[{"print": answer}]]})
    assert "error" in wire.request("tools/call", name="read_note")


def test_half_a_surrogate_pair_does_not_lose_the_result(connect):
    # JavaScript writes this when a server cuts a text in the middle of an emoji.
    assert "result" in connect({"tools/call": [[says("cut \ud83d")]]}).request("tools/call", name="read_note")


def test_the_agent_learns_that_a_tool_with_purposes_failed(booth):
    policy = """
tools: { get: { effect: read, purposes: { shipping: [name] } } }
rules: [{ id: all, action: allow, tools: [get] }]
"""
    script = {"tools/list": [[lists(tool("get"))]], "tools/call": [[says("No such customer", isError=True)]]}
    wire = harness.Wire(booth, policy, script, [])
    result = wire.call("get", {"_purpose": "shipping"})
    wire.close()
    assert "The call failed" in text_of(result)


def test_the_agent_is_told_that_its_arguments_were_edited(booth, connect):
    wire = connect()
    booth.approve(held(wire.call("publish", {"n": 900}), "confirmation_rule"), "--arguments", '{"n": 400}')
    assert "`n` is now 400" in wire.call("publish", {"n": 900})["content"][-1]["text"]


def test_a_relative_path_is_read_from_the_given_folder(booth):
    policy = f"""
tools: {{ save: {{}} }}
rules: [{{ id: here, action: allow, tools: [save], when: 'path_within(arguments.path, "{os.getcwd()}")' }}]
"""
    wire = harness.Wire(
        booth,
        policy,
        {"tools/list": [[lists(tool("save"))]], "tools/call": [[says("done")]]},
        ["--context", f"cwd={os.getcwd()}"],
    )
    result = wire.call("save", {"path": "a.txt"})
    wire.close()
    passed(result)


def test_sigterm_stops_the_server_too(booth):
    pid_file = booth.folder / "pid"
    server = ["sh", "-c", f"echo $$ > {pid_file}; exec sleep 15"]
    proxy = subprocess.Popen(
        booth.proxy_command("{ tools: {}, rules: [] }", server, []),
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    while not (pid_file.exists() and pid_file.read_text()):
        time.sleep(0.05)
    proxy.send_signal(signal.SIGTERM)
    proxy.communicate(timeout=10)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


def test_a_server_gets_sigterm_before_it_is_killed(booth):
    mark = booth.folder / "cleaned"
    clean_up = f"lambda *_: sys.exit(open({str(mark)!r}, 'w').close())"
    code = f"import signal, time, sys; signal.signal(15, {clean_up}); time.sleep(15)"
    subprocess.run(
        booth.proxy_command("{ tools: {}, rules: [] }", [sys.executable, "-c", code], []), input=b""
    )
    assert mark.exists()


@pytest.mark.anyio
async def test_read_media_file_does_not_get_a_text_file_past_the_masks(booth, tmp_path):
    (tmp_path / "order.txt").write_text(TAINTED)
    policy = '{ tools: { "read_*": { effect: read } }, rules: [{ id: r, action: allow, tools: ["read_*"] }] }'
    server = [
        "node",
        harness.HERE / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
        tmp_path,
    ]
    async with booth.connect(policy, server, harness.LEGACY) as client:
        result = await client.call_tool("read_media_file", {"path": "order.txt"})
    assert base64.b64encode(TAINTED.encode()).decode() not in result.model_dump_json()
