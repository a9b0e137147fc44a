"""An agent key is one principal: what it cannot claim, forge or learn, and what it still can do."""

import json
import uuid

import pytest
from shop import ANA, EMAIL, PLANTED, POLICY, READ, check, refund, result


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(POLICY)


@pytest.fixture(scope="module")
def agent(server):
    return server.as_("agent", "--role", "support", name="ana")


@pytest.fixture(scope="module")
def backend(server):
    return server.as_("backend")


@pytest.fixture
def chat():
    return {"session": str(uuid.uuid4())}


def mail(to):
    return {"tool": "send_email", "arguments": {"to": to}}


def test_its_events_are_its_own(server, agent):
    for stated in [{}, {"principal": {"id": "ana"}}, {"principal": ANA}]:
        verdict = check(agent, **stated)
        assert verdict["decision"] == "approved"
        assert server.run("audit", "show", verdict["id"])[0]["principal"] == ANA


@pytest.mark.parametrize("event", [READ, {"type": "input", "text": "Yes, do."}])
@pytest.mark.parametrize(
    "claim",
    [{"id": "bob"}, {"id": "ana", "role": "officer"}, ANA | {"limit": 9}, ANA | {"self_reported": False}],
)
def test_it_cannot_claim_more(server, agent, event, claim):
    assert agent.post("/v1/check", json=event | {"principal": claim}).status_code == 403


def test_only_a_backend_states_principals(server):
    assert server.as_("admin").post("/v1/check", json=READ | {"principal": ANA}).status_code == 403


def test_a_batch_with_one_false_claim_is_not_judged(server, agent, chat):
    events = [READ | chat, READ | chat | {"principal": {"id": "bob"}}]
    assert agent.post("/v1/check/batch", json={"events": events}).status_code == 403
    assert server.run("audit", "list", "--session", chat["session"]) == []


def test_context_comes_from_the_key(server, agent):
    deploy = {"tool": "deploy", "context": {"stage": "test"}}
    refused = agent.post("/v1/check", json=deploy)
    assert refused.status_code == 403 and "--own-context stage" in refused.text
    fixed = server.as_("agent", "--role", "support", "--context", "stage=live")
    assert fixed.post("/v1/check", json=deploy).status_code == 403
    tester = server.as_("agent", "--role", "support", "--context", "stage=test")
    assert check(tester, {"tool": "deploy"})["decision"] == "approved"
    trusted = server.as_("agent", "--role", "support", "--own-context", "stage")
    assert check(trusted, deploy)["decision"] == "approved"


def test_context_that_no_rule_reads_is_only_recorded(server, agent):
    verdict = check(agent, context={"request": "r-1"})
    assert server.run("audit", "show", verdict["id"])[0]["event"]["context"] == {"request": "r-1"}


def test_it_runs_a_tool_and_passes_on_a_value_that_was_masked(agent, chat):
    assert check(agent, call_id="1", **chat)["decision"] == "approved"
    masked = check(agent, result("get_order", {"email": EMAIL}, call_id="1"), **chat)["content"]["email"]
    assert masked != EMAIL
    assert check(agent, mail(masked), **chat)["arguments"] == {"to": EMAIL}


def test_a_value_that_it_never_had_is_not_restored_to_it_nor_confirmed(agent, backend, chat):
    check(backend, principal=ANA, **chat)
    masked = check(backend, result("get_order", {"email": EMAIL}), principal=ANA, **chat)["content"]["email"]
    guess = check(agent, result("get_order", {"email": EMAIL}), **chat)["content"]["email"]
    assert guess != masked
    verdict = check(agent, mail(masked), **chat)
    assert verdict["reason_code"] == "invalid_arguments" and EMAIL not in json.dumps(verdict)
    assert check(backend, mail(masked), principal=ANA, **chat)["arguments"] == {"to": EMAIL}


def test_a_result_counts_for_rules_only_after_its_own_approved_call(agent, backend, chat):
    def moves_after_a_result():
        assert check(agent, result("verify", {"ok": True}), **chat)["decision"] == "approved"
        return check(agent, {"tool": "move"}, **chat)["decision"] == "approved"

    assert not moves_after_a_result()
    check(backend, {"tool": "verify"}, principal=ANA, call_id="theirs", **chat)
    assert not moves_after_a_result()
    check(backend, result("verify", {"ok": False}, call_id="theirs"), principal=ANA, **chat)
    check(agent, {"tool": "verify"}, **chat)
    assert moves_after_a_result()


@pytest.mark.parametrize(("is_called", "code"), [(True, "permitted"), (False, "untrusted_flow")])
def test_a_result_grounds_a_target_only_after_its_call(server, is_called, code, chat):
    agent = server.as_("agent", "--role", "officer")
    check(agent, {"tool": "read_mail"}, **chat)
    check(agent, result("read_mail", "The parcel is late."), **chat)
    if is_called:
        check(agent, **chat)
    check(agent, result("get_order", {"email": EMAIL}), **chat)
    assert check(agent, mail(EMAIL), **chat)["reason_code"] == code


def test_a_verdict_keeps_the_policys_terms_from_it(agent, backend, chat):
    whole, shown = (check(client, refund(), principal=ANA, **chat) for client in (backend, agent))
    assert "7351" in whole["reason"] and "7351" in whole["confirmation_prompt"] and "rule_audit" in whole
    assert shown["reason"] == shown["message"] and "rule_audit" not in shown
    assert shown["confirmation_prompt"] == "Let the agent of ana call refund(amount: 9000)?"
    whole, shown = (
        check(client, {"type": "input", "text": PLANTED}, principal=ANA, **chat)
        for client in (backend, agent)
    )
    assert {"confidence", "injections"} <= set(whole) - set(shown)


def test_it_sees_how_its_own_tickets_stand_and_nothing_of_others(agent, backend, chat):
    own = check(agent, refund(note=EMAIL), **chat)["approval_id"]
    others = check(backend, refund(), principal=ANA | {"id": "bob"}, **chat)["approval_id"]
    ticket = agent.get(f"/v1/approvals/{own}").json()
    assert ticket["status"] == "pending" and not {"arguments", "reason", "rule_audit"} & set(ticket)
    for status in ("pending", "all"):
        listed = agent.get("/v1/approvals", params={"status": status}).json()["approvals"]
        assert ticket in listed and {each["principal"] for each in listed} == {"ana"}
    hidden, missing = (agent.get(f"/v1/approvals/{id}?wait=200") for id in (others, "ap_0"))
    assert hidden.status_code == 404 and hidden.text.replace(others, "ap_0") == missing.text


def test_it_gives_its_users_answer_only_where_the_rule_asks_for_that(agent, backend, chat):
    def confirm(verdict):
        return agent.post(f"/v1/approvals/{verdict['approval_id']}/confirm", json={"approves": True})

    assert confirm(check(agent, refund(), **chat)).status_code == 403
    assert confirm(check(backend, {"tool": "tip"}, principal=ANA | {"id": "bob"}, **chat)).status_code == 404
    assert confirm(check(agent, {"tool": "tip"}, **chat)).json()["status"] == "approved"
    assert check(agent, {"tool": "tip"}, **chat)["reason_code"] == "human_approved"
