"""A held call: asking the user, in either era, and waiting for a reviewer."""

import pytest
from harness import MODERN_META, denied, held, lists, passed, says, tool
from served import eventually

POLICY = """
tools: { share: {}, publish: {} }
rules:
  - { id: ask, action: confirm, by: user, tools: [share], message: Sharing needs your word. }
  - { id: wide, action: confirm, tools: [share], when: "has(arguments.everyone)" }
"""
SCRIPT = {"tools/list": [[lists(tool("share"), tool("publish"))]], "tools/call": [[says("done")]]}
CAN_ASK = MODERN_META | {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}
YES = {"action": "accept", "content": {"allow": True}}
NOES = [{"action": "decline"}, {"action": "accept", "content": {"allow": False}}]
NO_ANSWERS = [{"action": "cancel"}, {"action": "accept"}, {"action": "accept", "content": {"allow": "no"}}]


@pytest.fixture
def session(connect):
    def start(capabilities, script=None):
        wire = connect(SCRIPT | (script or {}), policy=POLICY)
        wire.request("initialize", capabilities=capabilities)
        return wire

    return start


def answering(wire, answer, **arguments):
    """The question about a call, and the call's result once it has been answered."""
    wire.start("tools/call", name="share", arguments=arguments)
    question = wire.read()
    assert question["method"] == "elicitation/create"
    wire.send(id=question["id"], result=answer)
    return question["params"]["message"], wire.read()["result"]


def resuming(question, answer):
    [key] = question["inputRequests"]
    return {"inputResponses": {key: answer}, "requestState": question["requestState"], "_meta": CAN_ASK}


def test_a_yes_runs_the_call_once_and_is_on_the_record(booth, session):
    wire = session({"elicitation": {}})
    long = "a" * 500 + "\u202e"
    message, result = answering(wire, YES, note=long)
    assert passed(result) == "done"
    assert "a" * 500 + "\\u{202e}" in message and message.endswith("Sharing needs your word.")
    [ticket] = booth.run("approvals", "list", "--all")
    assert (ticket["status"], ticket["reviews"][0]["reviewer"], ticket["reviews"][0]["by_user"]) == (
        "used",
        "dev",
        True,
    )
    assert denied(answering(wire, NOES[0], note=long)[1]) == "human_denied"
    assert len(wire.received("tools/call")) == 1


def test_a_no_denies_and_no_answer_leaves_it_to_a_reviewer(booth, session):
    wire = session({"elicitation": {"form": {}}})
    for number, answer in enumerate(NOES):
        assert denied(answering(wire, answer, n=number)[1]) == "human_denied"
    [ticket] = {held(answering(wire, answer)[1], "confirmation_rule") for answer in NO_ANSWERS}
    assert wire.received("tools/call") == []
    booth.approve(ticket)
    passed(wire.call("share"))


@pytest.mark.parametrize(
    ("capabilities", "arguments"),
    [
        ({}, {}),
        ({"elicitation": {"url": {}}}, {}),
        ({"elicitation": {}}, {"everyone": True}),
        ({"elicitation": {}}, {"note": "a " * 20_000}),
    ],
    ids=["no elicitation", "no forms", "another rule too", "too long to show"],
)
def test_the_user_is_asked_only_where_the_rule_and_the_client_allow(session, capabilities, arguments):
    held(session(capabilities).call("share", arguments), "confirmation_rule")


def test_a_reviewer_who_is_quicker_withdraws_the_question(booth, session):
    wire = session({"elicitation": {}})
    wire.start("tools/call", name="share")
    question = wire.read()
    booth.approve(booth.run("approvals", "list")[0]["id"])
    assert wire.read()["params"] == {"requestId": question["id"]}
    assert passed(wire.read()["result"]) == "done"


def test_a_server_cannot_take_the_id_of_the_proxys_question(session):
    ids = [f"toolbooth/{number}" for number in range(1, 4)]
    pings = [{"send": {"id": each, "method": "ping"}} for each in ids]
    wire = session({"elicitation": {}}, {"prompts/list": [[*pings, {"result": {}}]]})
    wire.start("tools/call", name="share")
    question = wire.read()["id"]
    assert question in ids
    wire.start("prompts/list")
    for ping in [wire.read() for _ in range(4)][:3]:
        assert ping["id"] != question
        wire.send(id=ping["id"], result=YES)
    eventually(lambda: sorted(each["id"] for each in wire.received(None)) == ids)
    assert wire.received("tools/call") == []


def test_a_stateless_yes_counts_once_for_its_own_call_at_any_proxy(connect):
    wire = connect(SCRIPT, policy=POLICY)
    yes = resuming(wire.call("share", {"n": 1}, _meta=CAN_ASK), YES)
    forged = yes | {"requestState": yes["requestState"][:-4] + "0000"}
    for arguments, params in [({"n": 2}, yes), ({"n": 1}, forged)]:
        assert wire.call("share", arguments, **params)["resultType"] == "input_required"
    other = connect(SCRIPT, policy=POLICY)
    assert passed(other.call("share", {"n": 1}, **yes)) == "done"
    assert other.call("share", {"n": 1}, **yes)["resultType"] == "input_required"
    [call] = other.received("tools/call")
    assert call["params"] == {"name": "share", "arguments": {"n": 1}, "_meta": CAN_ASK}


def test_a_stateless_no_denies_and_a_closed_form_is_not_asked_again(connect):
    wire = connect(SCRIPT, policy=POLICY)
    question = wire.call("share", _meta=CAN_ASK)
    held(wire.call("share", **resuming(question, NO_ANSWERS[0])), "confirmation_rule")
    question = wire.call("share", _meta=CAN_ASK)
    assert denied(wire.call("share", **resuming(question, NOES[0]))) == "human_denied"


@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_held_call_waits_for_a_reviewer_and_holds_up_nothing_else(booth, connect, answer):
    wire = connect(options=["--wait", "10m"])
    wire.start("tools/call", name="publish")
    assert passed(wire.call("read_note")) == "done"
    booth.run("approvals", answer, booth.run("approvals", "list")[0]["id"], "--as", "lead")
    result = wire.read()["result"]
    assert passed(result) == "done" if answer == "approve" else denied(result) == "human_denied"


def test_after_the_wait_the_agent_is_told_to_retry(connect):
    result = connect(options=["--wait", "50ms"]).call("publish")
    held(result, "confirmation_rule")
    assert "send the same call again" in result["content"][0]["text"]


def test_a_cancelled_call_does_not_run_when_it_is_approved(booth, connect):
    wire = connect(options=["--wait", "10m"])
    call = wire.start("tools/call", name="publish")
    wire.request("ping")
    wire.send(method="notifications/cancelled", params={"requestId": call})
    wire.request("ping")
    booth.approve(booth.run("approvals", "list")[0]["id"])
    assert passed(wire.call("publish")) == "done"
    assert len(wire.received("tools/call")) == 1


def test_a_client_that_leaves_ends_the_wait(connect):
    wire = connect(options=["--wait", "10m"])
    wire.start("tools/call", name="publish")
    assert wire.close() == 0
    held(wire.read()["result"], "confirmation_rule")
