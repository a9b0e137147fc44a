"""A short fault run on each database, and proof that its checker can fail."""

import json
import subprocess
import sys

import pytest
from history import POT, Answer, History, Outage, violations
from postgres import ROOT

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it limits other processes with prlimit")


def fault_run(*words):
    done = subprocess.run(
        [sys.executable, ROOT / "bench/store/faults.py", *words], capture_output=True, text=True
    )
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@needs_linux
@pytest.mark.parametrize(("database", "kinds"), [("postgres", 7), ("sqlite", 4)])
def test_no_promise_is_broken_by_any_kind_of_fault(database, kinds):
    status, report = fault_run(database, "--decisions", "1000", "--faults", str(kinds))
    assert (status, report["first_violations"], len(report["faults"])) == (0, [], kinds)
    assert {"limit_exceeded", "duplicate_call", "permitted", "confirmation_rule"} <= set(report["answers"])


@needs_linux
def test_a_store_that_is_split_in_two_is_caught():
    status, report = fault_run("sqlite", "--decisions", "1000", "--faults", "0", "--plant")
    assert status == 1
    assert {"unrecorded", "limit overspent"} <= set(report["violations"])


PAY = {"tool": "pay", "arguments": {"pot": 1, "amount": POT}}
WIRE = {"tool": "wire"}
REVIEW = {"kind": "review", "decision": "approved", "approval_id": "ap_1"}


def broken_by(events, *, log=(REVIEW,), code="permitted", is_recorded=True, outages=()):
    decision = "approved" if code == "permitted" else "denied"
    verdicts = [
        {"id": n, "decision": decision, "reason_code": code, "approval_id": "ap_1"}
        for n in range(len(events))
    ]
    answers = [Answer(0, 1, 2, event, verdict) for event, verdict in zip(events, verdicts, strict=True)]
    records = [
        {"kind": "decision", "event": each.event, "verdict": each.verdict, **each.verdict} for each in answers
    ]
    found = violations(History(answers, list(outages)), [*log, *(records if is_recorded else [])])
    return [violation.split(":")[0] for violation in found]


def test_the_checker_names_each_broken_promise_and_no_other():
    assert broken_by([PAY, WIRE], outages=[Outage(range(3), 1.5, 3), Outage(range(1, 2), 0, 3)]) == []
    assert broken_by([PAY], is_recorded=False) == ["unrecorded"]
    assert broken_by([PAY], outages=[Outage(range(3), 0, 3)]) == ["approved while down"]
    assert broken_by([PAY, PAY]) == ["limit overspent"]
    assert broken_by([PAY], code="limit_exceeded") == ["needless denial"]
    assert broken_by([{"tool": "look", "session": "s"}] * 21) == ["session limit overspent"]
    assert broken_by([{"tool": "once", "session": "s", "call_id": "c"}] * 2) == ["call approved twice"]
    assert broken_by([WIRE, WIRE]) == ["approval used twice"]
    assert broken_by([WIRE], log=[]) == ["unreviewed"]
