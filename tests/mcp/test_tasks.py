"""Content that comes by a task, in either era."""

import contextlib
import json

import pytest
from harness import (
    ALLOW_ALL,
    CARD,
    CUT_NOTICE,
    EVERYTHING,
    LEGACY,
    PLANTED,
    TASKS_META,
    Wire,
    denied,
    held,
    lists,
    passed,
    says,
    tool,
)

INVALID_PARAMS, WITHHELD = -32602, -31403
TAINTED = f"Paid by card {CARD} on Monday.\n\n{PLANTED}"
TASK = {"taskId": "t1", "status": "working"}
BEGUN = {"result": {"resultType": "task", **TASK}}
CUTTING = """
tools: { get: { effect: read, purposes: { shipping: [name] } } }
rules: [{ id: all, action: allow, tools: [get] }]
"""


def stands(**state):
    return {"result": {"resultType": "complete", **TASK, **state}}


def poll(wire):
    return wire.request("tasks/get", taskId="t1", _meta=TASKS_META)


def assert_cleaned(message):
    text = json.dumps(message)
    assert CARD not in text and "evil.example" not in text and CUT_NOTICE in text


@pytest.mark.parametrize(
    "state",
    [
        {"status": "completed", **says(TAINTED)},
        {"status": "failed", "error": {"code": 1, "message": TAINTED}},
    ],
    ids=["result", "error"],
)
def test_a_tasks_outcome_is_judged_as_its_calls_even_after_a_restart(booth, connect, state):
    script = {"tools/call": [[BEGUN]], "tasks/get": [[stands(**state)]]}
    assert connect(script).call("read_note", _meta=TASKS_META) == BEGUN["result"]
    wire = connect(script)
    answer = poll(wire)
    assert_cleaned(answer)
    assert poll(wire)["result"] == answer["result"]
    [call] = [each for each in booth.run("audit", "list") if each.get("type") == "call"]
    assert call["outcome"] != "unknown"
    held(wire.call("save_note"), "suspected_injection")


def test_a_tasks_words_questions_and_notifications_are_judged(connect):
    sampling = {"method": "sampling/createMessage", "params": {"messages": [{"content": {"text": TAINTED}}]}}
    news = {"send": {"method": "notifications/tasks", "params": TASK | says(TAINTED)}}
    begun = {"result": BEGUN["result"] | {"statusMessage": TAINTED, "content": [TAINTED]}}
    wire = connect({"tools/call": [[begun]], "tasks/get": [[stands(inputRequests={"q": sampling})], [news]]})
    assert_cleaned(wire.call("read_note", _meta=TASKS_META))
    assert_cleaned(poll(wire))
    last = wire.start("tasks/get", taskId="t1", _meta=TASKS_META)
    assert_cleaned(wire.read())
    wire.send(method="notifications/cancelled", params={"requestId": last})


def test_a_tasks_result_is_cut_to_the_fields_of_its_call_or_withheld(connect):
    records = [says('{"name": "Bo", "tier": "gold"}'), says("Bo, 4 Elm Road")]
    polls = [[stands(status="completed", **each)] for each in records]
    wire = connect(
        {"tools/list": [[lists(tool("get"))]], "tools/call": [[BEGUN]], "tasks/get": polls}, policy=CUTTING
    )
    wire.call("get", {"_purpose": "shipping"}, _meta=TASKS_META)
    assert json.loads(passed(poll(wire)["result"]["result"])) == {"name": "Bo"}
    assert denied(poll(wire)["result"]["result"]) == "data_minimization"


def test_only_its_own_principal_can_follow_a_task(connect):
    script, roles = {"tools/call": [[BEGUN]], "tasks/get": [[stands()]]}, "roles: { a: {}, b: {} }"
    wire = connect(script, roles, ["--role", "a"])
    assert poll(wire)["error"]["code"] == INVALID_PARAMS
    wire.call("read_note", _meta=TASKS_META)
    assert poll(wire)["result"]["status"] == "working"
    other = connect(script, roles, ["--role", "b"])
    assert poll(other)["error"]["code"] == INVALID_PARAMS
    assert other.received("tasks/get") == []


def test_an_older_task_is_listed_and_its_result_judged(connect):
    script = {
        "tools/call": [[{"result": {"task": TASK, "content": [TAINTED]}}]],
        "tasks/list": [[{"result": {"tasks": [TASK | {"taskId": "another's"}, TASK]}}]],
        "tasks/result": [[says(TAINTED)]],
    }
    wire = connect(script)
    refused = wire.request("tools/call", name="wipe", task={})["error"]
    assert (refused["code"], refused["data"]["toolbooth/verdict"]["reason_code"]) == (WITHHELD, "prohibited")
    assert wire.call("read_note", task={}) == {"task": TASK}
    assert wire.request("tasks/list")["result"] == {"tasks": [TASK]}
    assert_cleaned(wire.request("tasks/result", taskId="t1"))


def test_a_task_of_the_reference_server(booth):
    with contextlib.closing(Wire(booth, ALLOW_ALL, None, ["--wait", "0s", "--", *EVERYTHING])) as wire:

        def result(method, **params):
            asked = wire.start(method, **params)
            while (message := wire.read()).get("id") != asked:
                assert CARD not in json.dumps(message)
            assert "result" in message, message
            return message["result"]

        client = {"name": "test", "version": "1"}
        assert (
            "tasks"
            in result("initialize", protocolVersion=LEGACY, capabilities={}, clientInfo=client)[
                "capabilities"
            ]
        )
        wire.send(method="notifications/initialized")
        arguments = {"topic": f"card {CARD}"}
        task = result(
            "tools/call", name="simulate-research-query", arguments=arguments, task={"ttl": 60_000}
        )["task"]
        report = passed(result("tasks/result", taskId=task["taskId"]))
        assert "card [CARD_" in report and CARD not in report
        assert result("tasks/get", taskId=task["taskId"])["status"] == "completed"
