"""Checking, reviewing and auditing over HTTP."""

import csv
import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from shop import ANA, EMAIL, PLANTED, POLICY, READ, check, refund


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(POLICY)


@pytest.fixture(scope="module")
def backend(server):
    return server.as_("backend")


@pytest.fixture(scope="module")
def reviewer(server):
    return server.as_("reviewer", name="lead")


@pytest.fixture(scope="module")
def auditor(server):
    return server.as_("auditor")


@pytest.fixture
def chat():
    return {"session": str(uuid.uuid4()), "principal": ANA}


@pytest.mark.parametrize("sent", [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 9999, b'{"tool": "a", "x": 1}'])
def test_what_is_not_an_event_is_denied_on_the_record(backend, auditor, sent):
    verdict = backend.post("/v1/check", content=sent).raise_for_status().json()
    assert (verdict["decision"], verdict["reason_code"]) == ("denied", "invalid_event")
    assert auditor.get(f"/v1/audit/{verdict['id']}").json()["reason_code"] == "invalid_event"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_reads_like_a_clean_one(backend, chat, encoding):
    sent = (json.dumps(READ | chat, indent=1).replace("\n", "\r\n") + "\r\n").encode(encoding)
    assert backend.post("/v1/check", content=sent).json()["decision"] == "approved"


def test_a_batch_is_judged_in_order_past_a_bad_event(backend, chat):
    once = READ | chat | {"call_id": "1", "arguments": {"note": "word " * 5000}}
    verdicts = backend.post("/v1/check/batch", json={"events": [once, 7, once]}).json()["verdicts"]
    assert [each["reason_code"] for each in verdicts] == ["permitted", "invalid_event", "duplicate_call"]
    assert backend.post("/v1/check/batch", json={"events": []}).json() == {"verdicts": []}
    for wrong in [[[READ]], {"event": []}, {"events": [READ] * 1001}]:
        assert backend.post("/v1/check/batch", json=wrong).status_code == 400


def test_an_approval_wakes_the_caller_and_is_used_once(backend, reviewer, chat):
    url = f"/v1/approvals/{check(backend, refund(), **chat)['approval_id']}"
    assert backend.get(url, params={"wait": 0.05}).json()["status"] == "pending"
    with ThreadPoolExecutor(8) as pool:
        waiting = pool.submit(backend.get, url, params={"wait": 300})
        assert reviewer.post(f"{url}/approve").json()["reviews"][0]["reviewer"] == "lead"
        assert waiting.result().json()["status"] == "approved"
        codes = list(pool.map(lambda _: check(backend, refund(), **chat)["reason_code"], range(8)))
    assert codes.count("human_approved") == 1
    assert reviewer.post(f"{url}/approve").status_code == 409


def test_an_answer_from_another_process_wakes_the_caller(server, backend, chat):
    id = check(backend, refund(), **chat)["approval_id"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(backend.get, f"/v1/approvals/{id}", params={"wait": 300})
        server.run("approvals", "deny", id, "--as", "lead")
        assert waiting.result().json()["status"] == "denied"
    assert check(backend, refund(), **chat)["reason_code"] == "human_denied"


def test_a_reviewer_edits_a_call_but_not_their_own(server, backend, reviewer, chat):
    url = f"/v1/approvals/{check(backend, refund(), **chat)['approval_id']}/approve"
    assert server.as_("reviewer", name="Ana").post(url).status_code == 403
    for wrong in [{"argument": {}}, {"arguments": 5}, {"for": "ever"}, []]:
        assert reviewer.post(url, json=wrong).status_code == 400
    reviewer.post(url, json={"arguments": {"amount": 10}, "for": "session"}).raise_for_status()
    for _ in range(2):
        assert check(backend, refund(), **chat)["arguments"] == {"amount": 10}


@pytest.mark.parametrize("status", ["pending", "all"])
def test_pages_of_tickets_miss_none(backend, reviewer, chat, status):
    opened = [check(backend, refund(9000 + each), **chat)["approval_id"] for each in range(5)]
    listed, query = [], {"status": status, "limit": 2}
    while query.get("after", "") is not None:
        page = reviewer.get("/v1/approvals", params=query).json()
        listed += [ticket["approval_id"] for ticket in page["approvals"]]
        query["after"] = page["next"]
    assert listed[-5:] == opened and len(set(listed)) == len(listed)


def test_an_agents_first_page_has_its_ticket_from_far_back(server, backend, chat):
    agent = server.as_("agent", "--role", "support", name="late")
    for each in range(3):
        check(backend, refund(9100 + each), **chat)
    own = check(agent, refund())["approval_id"]
    page = agent.get("/v1/approvals", params={"limit": 2}).json()
    assert ([ticket["approval_id"] for ticket in page["approvals"]], page["next"]) == ([own], None)


def test_personal_values_are_masked_until_someone_cleared_reveals_them(
    server, backend, reviewer, auditor, chat
):
    verdict = check(backend, refund(note=f"Write to {EMAIL}"), **chat)
    ticket, record = f"/v1/approvals/{verdict['approval_id']}", f"/v1/audit/{verdict['id']}"
    officer = server.as_("admin", "--role", "officer", name="dpo")
    for url in (ticket, "/v1/approvals", record):
        assert "Write to" in officer.get(url).text and EMAIL not in officer.get(url).text
    assert EMAIL not in auditor.get("/v1/audit/export").text
    for client, url in [
        (reviewer, ticket),
        (backend, ticket),
        (auditor, record),
        (auditor, "/v1/audit/export"),
    ]:
        assert client.get(url, params={"reveal": True}).status_code == 403
    # An edit that was made from the masked copy would run with the mask in it.
    assert (
        reviewer.post(
            f"{ticket}/approve", json={"arguments": reviewer.get(ticket).json()["arguments"]}
        ).status_code
        == 400
    )

    assert all(EMAIL in officer.get(url, params={"reveal": True}).text for url in (ticket, record))
    reveals = [each for each in auditor.get(record).json()["linked"] if each.get("action")]
    assert [each["reviewer"] for each in reveals] == ["dpo", "dpo"]
    assert EMAIL in server.as_("admin").get("/v1/audit/export", params={"reveal": True}).text


def test_a_session_is_cleared(backend, reviewer, chat):
    check(backend, {"type": "input", "text": PLANTED}, **chat)
    assert check(backend, **chat)["reason_code"] == "injection_detected"
    [session] = [
        each for each in reviewer.get("/v1/sessions").json()["sessions"] if each["session"] == chat["session"]
    ]
    reviewer.post(f"/v1/sessions/{session['id']}/clear").raise_for_status()
    assert check(backend, **chat)["decision"] == "approved"


def test_the_log_is_searched_in_pages(backend, auditor, chat):
    ids = [check(backend, event, **chat)["id"] for event in (READ, {"tool": "wipe"}, READ, READ)]
    query = {"session": chat["session"], "decision": "approved", "since": "1h", "limit": 2}
    first = auditor.get("/v1/audit", params=query).json()
    second = auditor.get("/v1/audit", params=query | {"after": first["next"]}).json()
    assert [record["id"] for record in first["records"] + second["records"]] == [ids[3], ids[2], ids[0]]
    for wrong in [{"sesion": "a"}, {"decision": "maybe"}, {"since": "then"}, {"limit": 0}, {"after": "?"}]:
        assert auditor.get("/v1/audit", params=wrong).status_code == 400


def test_an_export_verifies(server, backend, auditor, chat, tmp_path):
    check(backend, **chat)
    (tmp_path / "log.jsonl").write_bytes(auditor.get("/v1/audit/export").content)
    [offline] = server.run("audit", "verify", tmp_path / "log.jsonl")
    online = auditor.get("/v1/audit/verify").json()
    assert online["ok"] and online["records"] == offline["records"] > 0
    assert auditor.get("/v1/audit/export", params={"tool": "wipe"}).status_code == 400


def test_no_cell_of_a_csv_export_is_a_formula(backend, auditor):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", 'a,"b"\r\nZoë']
    for name in names:
        check(backend, principal=ANA | {"id": "sheet"}, session=name)
    response = auditor.get("/v1/audit/export", params={"format": "csv", "principal": "sheet"})
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))
    assert [row["session"] for row in rows] == ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "\t'=1", names[-1]]
    assert (rows[0]["tool"], rows[0]["decision"], rows[0]["outcome"]) == ("get_order", "approved", "unknown")


def evaluation(tool, **arguments):
    return {
        "action": {"name": "tools/call"},
        "resource": {"type": "tool", "id": tool, "properties": arguments},
    }


SUBJECT = {"subject": {"type": "identity", "id": "ana", "properties": {"role": "support"}}}


def test_authzen_says_yes_only_to_what_may_run_as_it_is(backend, reviewer, chat):
    def evaluate(request):
        sent = SUBJECT | request | {"context": {"session": chat["session"], "stage": "test"}, "unknown": 1}
        response = backend.post("/access/v1/evaluation", json=sent, headers={"X-Request-ID": "r-1"})
        assert response.headers["x-request-id"] == "r-1"
        return response.raise_for_status().json()

    assert evaluate(evaluation("deploy"))["decision"] is True
    assert evaluate(evaluation("refund", arguments={"amount": 5}))["decision"] is True
    by_action = {
        "action": {"name": "refund", "properties": {"amount": 5}},
        "resource": {"type": "order", "id": "1"},
    }
    assert evaluate(by_action)["decision"] is True
    assert evaluate(evaluation("refund", amount=5, padding=" " * 300_000))["decision"] is True
    exact = json.dumps(SUBJECT | evaluation("refund", amount=0.5)).replace("0.5", "7350.99999999999999999999")
    assert backend.post("/access/v1/evaluation", content=exact).json()["decision"] is True
    held = evaluate(evaluation("refund", amount=9000))
    assert (held["decision"], held["context"]["decision"]) == (False, "requires_confirmation")
    reviewer.post(
        f"/v1/approvals/{held['context']['approval_id']}/approve", json={"arguments": {"amount": 1}}
    )
    edited = evaluate(evaluation("refund", amount=9000))
    assert (edited["decision"], edited["context"]["arguments"]) == (False, {"amount": 1})
    assert backend.post("/access/v1/evaluation", json=SUBJECT).status_code == 400


@pytest.mark.parametrize(
    ("semantic", "expected"),
    [
        ("execute_all", [True, False, True]),
        ("deny_on_first_deny", [True, False]),
        ("permit_on_first_permit", [True]),
    ],
)
def test_an_authzen_batch_stops_where_it_is_asked_to(server, backend, semantic, expected):
    url = backend.get("/.well-known/authzen-configuration").json()["access_evaluations_endpoint"]
    items = [evaluation(tool) for tool in ("get_order", "wipe", "get_order")]
    sent = SUBJECT | {"evaluations": items, "options": {"evaluations_semantic": semantic}}
    assert [each["decision"] for each in backend.post(url, json=sent).json()["evaluations"]] == expected
    assert backend.post(url, json=SUBJECT | items[0]).json()["decision"] is True
