"""One conversation through two nodes on one PostgreSQL."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from desk import ANA, POLICY, Desk
from scripted_model import Call, Say
from sdk_agents import Responses
from served import ROOT, eventually

sys.path.insert(0, str(ROOT / "bench/store"))

import postgres  # noqa: E402


@pytest.fixture
def database():
    with postgres.running(fsync="off") as running:
        yield running.database()


def test_nodes_take_turns_and_a_reviewer_answers_at_the_other(database, serve, model, tmp_path):
    shared = {"store": database, "env": {"TOOLBOOTH_KEYS": str(tmp_path / "keys")}}
    first, second = (serve(POLICY, *model.flags(), **shared) for _ in range(2))
    desk = Desk(first, first.key("shop", "backend"), model, Responses, True)
    here, there = (desk.agent(server=node, role="trainee", wait="1h") for node in (first, second))
    there.history = here.history

    def mail(body):
        to = re.search(r"email-\w+@masked.invalid", json.dumps(body))[0]
        return Say(calls=[Call("send_email", {"to": to})])

    model.will(Say(calls=[Call("get_order")]), mail, Say(calls=[Call("refund", {"amount": 500})]))
    turn = there.give(here.say("E-mail the buyer, and refund them."), {"buyer": ANA["email"]})
    assert turn.calls[0].arguments == {"to": ANA["email"]}
    with ThreadPoolExecutor() as pool:
        held = pool.submit(here.give, turn, "Sent.")
        [ticket] = eventually(desk.tickets)
        second.as_("reviewer").post(f"/v1/approvals/{ticket['id']}/approve").raise_for_status()
        assert [call.name for call in held.result().calls] == ["refund"]
    assert "okafor" not in desk.sent.text and len(desk.sessions()) == 1
    desk.assert_history_only_grew()
