"""Checks what clients were told against the log, knowing nothing of how the store works."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

POT = 300
PER_SESSION = 20
POLICY = f"""
justification: optional
tools: {{ pay: {{}}, look: {{ effect: read }}, once: {{}}, wire: {{}} }}
rules:
  - {{ id: usual, action: allow, tools: [pay, look, once] }}
  - {{ id: wires, action: confirm, tools: [wire] }}
limits:
  - {{ id: pot, tools: [pay], per: global, key: arguments.pot, window: 24h, sum: amount, max: {POT} }}
  - {{ id: looks, tools: [look], per: session, max: {PER_SESSION} }}
"""


@dataclass
class Answer:
    """A verdict that a client received, with the times between which it was decided."""

    node: int
    sent: float
    received: float
    event: Json
    verdict: Json


@dataclass
class Outage:
    """A time throughout which these nodes could not write to the store."""

    nodes: range
    start: float
    end: float


@dataclass
class History:
    answers: list[Answer] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    # The faults after which some node did not approve again by itself.
    unrecovered: list[str] = field(default_factory=list)


def violations(history: History, log: Iterable[Json]) -> Iterator[str]:
    """Each starts with the name of the promise that it breaks."""
    recorded: dict[str, tuple[str, str]] = {}
    reviewed: set[str] = set()
    # An approval counts whether only the log or only a client knows of it.
    approved: dict[str, tuple[Json, Json]] = {}
    for record in log:
        if record["kind"] == "review" and record["decision"] == "approved":
            reviewed.add(record["approval_id"])
        elif record["kind"] == "decision":
            recorded[record["id"]] = (record["decision"], record["reason_code"])
            if record["decision"] == "approved":
                approved[record["id"]] = (record["event"], record["verdict"])

    decided = [answer for answer in history.answers if answer.verdict["reason_code"] != "guard_unavailable"]
    for answer in decided:
        verdict = answer.verdict
        if recorded.get(verdict["id"]) != (verdict["decision"], verdict["reason_code"]):
            yield f"unrecorded: {verdict['id']} was answered, and the log has {recorded.get(verdict['id'])}"
    for answer in history.answers:
        if answer.verdict["decision"] == "approved":
            approved[answer.verdict["id"]] = (answer.event, answer.verdict)
            if any(is_within(answer, outage) for outage in history.outages):
                yield f"approved while down: {answer.verdict['id']}"

    spent: Counter[tuple[str, object]] = Counter()
    for event, verdict in approved.values():
        account, amount, _ = charge(event, verdict)
        spent[account] += amount
        if event["tool"] == "wire" and verdict.get("approval_id") not in reviewed:
            yield f"unreviewed: {verdict['id']} passed with no review on record"
    for account, (_, most) in {charge(*each)[0]: charge(*each)[1:] for each in approved.values()}.items():
        if spent[account] > most:
            yield f"{account[0]}: {account[1]} has {spent[account]}, and the most is {most}"
    for answer in decided:
        account, amount, most = charge(answer.event, answer.verdict)
        is_refused = answer.verdict["reason_code"] in ("limit_exceeded", "duplicate_call")
        if is_refused and spent[account] + amount <= most:
            yield f"needless denial: {answer.verdict['id']} would have fitted {account}"
    yield from (f"no recovery: after {fault}" for fault in history.unrecovered)


def charge(event: Json, verdict: Json) -> tuple[tuple[str, object], int, int]:
    """What a call spends: from which account, how much, and how much that has in all."""
    match event["tool"]:
        case "pay":
            return ("limit overspent", event["arguments"]["pot"]), event["arguments"]["amount"], POT
        case "look":
            return ("session limit overspent", event["session"]), 1, PER_SESSION
        case "once":
            return ("call approved twice", (event["session"], event["call_id"])), 1, 1
        case _:
            return ("approval used twice", verdict.get("approval_id")), 1, 1


def is_within(answer: Answer, outage: Outage) -> bool:
    return answer.node in outage.nodes and outage.start < answer.sent and answer.received < outage.end
