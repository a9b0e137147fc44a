"""Calls that take several messages, and servers, stores and clients that stop."""

import json
import subprocess
import time

from harness import CARD, MODERN_META, PATIENCE, denied, held, passed, says

INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32600, -32601, -32603
QUESTION = {"method": "elicitation/create", "params": {"message": "Which folder?", "requestedSchema": {}}}
PAUSE = {"result": {"resultType": "input_required", "inputRequests": {"q": QUESTION}, "requestState": "s"}}
RESUME = {"inputResponses": {"q": {"action": "accept"}}, "requestState": "s", "_meta": MODERN_META}
WAIT = {"receive": True}


def progress(done):
    return {"method": "notifications/progress", "params": {"progressToken": "p", "progress": done}}


def test_a_servers_question_during_a_call_reaches_the_client_and_its_answer_returns(connect):
    # Each side numbers its own requests, so the question may have the id of the call.
    wire = connect({"tools/call": [[{"send": {"id": 1, **QUESTION}}, WAIT, says("done")]]})
    assert wire.start("tools/call", name="save_note") == 1
    assert wire.read() == {"jsonrpc": "2.0", "id": 1, **QUESTION}
    wire.send(id=1, result={"action": "accept"})
    assert passed(wire.read()["result"]) == "done"
    assert [each["result"] for each in wire.received(None)] == [{"action": "accept"}]


def test_a_servers_request_for_sampling_is_masked(connect):
    message = {"role": "user", "content": {"type": "text", "text": f"Summarise: paid by card {CARD}"}}
    sampling = {"id": "s", "method": "sampling/createMessage", "params": {"messages": [message]}}
    wire = connect({"tools/call": [[{"send": sampling}, says("done")]]})
    wire.start("tools/call", name="read_note")
    assert "paid by card [CARD_" in wire.read()["params"]["messages"][0]["content"]["text"]


def test_a_servers_unknown_request_is_answered_for_the_client(connect):
    wire = connect({"tools/call": [[{"send": {"id": "s", "method": "vendor/run"}}, WAIT, says("done")]]})
    assert passed(wire.call("read_note")) == "done"
    assert [each["error"]["code"] for each in wire.received(None)] == [METHOD_NOT_FOUND]


def test_the_rounds_of_a_call_count_once_against_a_limit(connect):
    limit = "limits: [{ id: once, tools: [save_note], max: 1 }]"
    wire = connect({"tools/call": [[PAUSE], [PAUSE], [says("done")]]}, limit)
    assert wire.call("save_note", _meta=MODERN_META) == PAUSE["result"]
    assert wire.call("save_note", **RESUME) == PAUSE["result"]
    assert passed(wire.call("save_note", **RESUME)) == "done"
    assert denied(wire.call("save_note", **RESUME)) == "limit_exceeded"
    assert len(wire.received("tools/call")) == 3


def test_an_approval_covers_the_rounds_of_its_own_call_only(booth, connect):
    wire = connect({"tools/call": [[PAUSE], [says("done")]]})
    booth.approve(held(wire.call("publish", {"note": 1}), "confirmation_rule"))
    assert wire.call("publish", {"note": 1}, _meta=MODERN_META) == PAUSE["result"]
    held(wire.call("publish", {"note": 2}, **RESUME), "confirmation_rule")
    assert passed(wire.call("publish", {"note": 1}, **RESUME)) == "done"
    held(wire.call("publish", {"note": 1}, **RESUME), "confirmation_rule")


def test_one_approval_lets_one_of_many_simultaneous_calls_run(booth, connect):
    wire = connect()
    booth.approve(held(wire.call("publish"), "confirmation_rule"))
    ids = [wire.start("tools/call", name="publish") for _ in range(8)]
    assert sorted(wire.read()["id"] for _ in ids) == ids
    assert len(wire.received("tools/call")) == 1


def test_progress_arrives_while_the_call_runs(connect):
    wire = connect({"tools/call": [[{"send": progress(1)}, WAIT, {"send": progress(2)}, says("done")]]})
    wire.start("tools/call", name="read_note", _meta={"progressToken": "p"})
    assert wire.read()["params"] == progress(1)["params"]
    wire.send(method="notifications/initialized")
    assert wire.read()["params"] == progress(2)["params"]
    assert passed(wire.read()["result"]) == "done"
    assert wire.received("tools/call")[0]["params"]["_meta"] == {"progressToken": "p"}


def test_a_cancellation_reaches_the_server_and_a_late_answer_is_dropped(connect):
    wire = connect({"tools/call": [[{"send": progress(1)}, WAIT, says(f"late, card {CARD}")]]})
    call = wire.start("tools/call", name="read_note")
    wire.read()
    wire.send(method="notifications/cancelled", params=(why := {"requestId": call, "reason": "Too slow."}))
    assert [each["params"] for each in wire.received("notifications/cancelled")] == [why]


def test_an_id_in_flight_cannot_be_used_again(connect):
    wire = connect({"tools/call": [[{"send": progress(1)}, WAIT, says(f"card {CARD}")]]})
    call = wire.start("tools/call", name="read_note")
    wire.read()
    wire.send(id=call, method="ping")
    assert wire.read()["error"]["code"] == INVALID_REQUEST
    wire.send(method="notifications/initialized")
    assert passed(wire.read()["result"]).startswith("card [CARD_")


def test_junk_and_answers_to_nothing_never_reach_the_client(connect):
    stray = json.dumps({"jsonrpc": "2.0", "id": "1", **says("unjudged")})
    junk = [{"print": line} for line in ["Listening on stdio...", "", "[1, 2]", stray]]
    wire = connect({"tools/call": [[*junk, says("done"), says("a second answer")]]})
    assert passed(wire.call("read_note")) == "done"
    wire.request("ping")
    assert "dropped a line from the server" in wire.errors.read_text()


def test_an_ambiguous_answer_becomes_an_error(connect):
    answer = '{"jsonrpc":"2.0","result":{"content":[],"content":[{"type":"text","text":"hi"}]},"id":$ID}'
    wire = connect({"tools/call": [[{"print": answer}]]})
    assert wire.request("tools/call", name="read_note")["error"]["code"] == INTERNAL_ERROR


def test_a_server_that_dies_fails_the_call_and_its_approval_stays_used(booth, connect):
    wire = connect({"tools/call": [[{"exit": 7}]]})
    ticket = held(wire.call("publish"), "confirmation_rule")
    booth.approve(ticket)
    assert wire.request("tools/call", name="publish")["error"]["code"] == INTERNAL_ERROR
    assert wire.process.wait(PATIENCE) == 1
    assert "exit status: 7" in wire.errors.read_text()
    records = booth.run("audit", "list", "--decision", "approved")
    assert [each["outcome"] for each in records if each["kind"] == "decision"] == ["unknown"]
    assert held(connect().call("publish"), "confirmation_rule") != ticket


def test_a_server_that_cannot_start_is_named(booth):
    command = booth.proxy_command("{ tools: {}, rules: [] }", [booth.folder / "no-such-server"], [])
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no-such-server" in done.stderr


def test_a_broken_policy_starts_no_server(booth):
    started = booth.folder / "started"
    command = booth.proxy_command("{ tools: {}, rulez: [] }", ["touch", started], [])
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (2, "")
    assert not started.exists()


def test_nothing_runs_while_the_store_cannot_be_written(booth, connect):
    # A file in place of its folder stops root too, as permissions would not.
    booth.store.parent.touch()
    wire = connect()
    assert denied(wire.call("read_note")) == "guard_unavailable"
    assert wire.received("tools/call") == []
    assert '"unrecorded":true' in wire.errors.read_text()

    booth.store.parent.unlink()
    deadline = time.monotonic() + PATIENCE
    while wire.call("read_note").get("isError"):
        assert time.monotonic() < deadline, "the proxy did not recover with its store"
        time.sleep(0.1)
    booth.run("audit", "verify")


def test_a_call_in_flight_is_answered_after_the_client_closes_its_end(connect):
    wire = connect({"tools/call": [[{"sleep": 0.3}, says("done")]]})
    wire.start("tools/call", name="read_note")
    assert wire.close() == 0
    assert passed(wire.read()["result"]) == "done"
    assert wire.read_line() == ""


def test_a_server_that_ignores_the_end_of_its_input_is_stopped(booth):
    # It inherits standard error, which therefore ends only when it has gone too.
    command = booth.proxy_command("{ tools: {}, rules: [] }", ["sleep", 2 * PATIENCE], [])
    assert subprocess.run(command, input=b"", capture_output=True, timeout=PATIENCE).returncode == 0
